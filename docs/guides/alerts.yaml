# Prometheus alert rules for Weir. The thresholds are starting points.
groups:
  - name: weir
    rules:
      - alert: WeirIsDown
        expr: up{job="weir"} == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: WeirPartIsInTrouble
        expr: weir_part_up == 0
        for: 5m
        annotations:
          summary: "{{ $labels.part }} is not working. weir status gives the cause."
      - alert: WeirReaderFallsBehind
        expr: weir_group_lag > 100000 and deriv(weir_group_lag[15m]) > 0
        for: 15m
        annotations:
          summary: "{{ $labels.group }} reads {{ $labels.topic }} more slowly than it fills."
      - alert: WeirClockIsHeld
        expr: weir_part_clock_delay_seconds > 900 and rate(weir_part_read_total[5m]) > 0
        for: 15m
        annotations:
          summary: "{{ $labels.part }} reads events, but its windows stay open. weir status names the partition."
      - alert: WeirEventsFail
        expr: increase(weir_part_failed_total[10m]) > 0 or increase(weir_queue_failed_total[10m]) > 0
        annotations:
          summary: "{{ $labels.part }}{{ $labels.queue }} has set events aside in its failed topic."
      - alert: WeirEventsAreLate
        expr: rate(weir_part_late_total[10m]) > 0.01 * rate(weir_part_read_total[10m])
        for: 10m
        annotations:
          summary: "Over 1% of the events of {{ $labels.part }} are late."
      - alert: WeirEventsExpireUnread
        expr: increase(weir_part_expired_total[10m]) > 0 or increase(weir_queue_expired_total[10m]) > 0 or weir_group_expired > 0
        annotations:
          summary: "Retention has overtaken {{ $labels.part }}{{ $labels.queue }}{{ $labels.group }}."
      - alert: WeirRetentionIsHeld
        expr: weir_topic_held_events > 0
        for: 1h
        annotations:
          summary: "{{ $labels.topic }} keeps events beyond its retention, as {{ $labels.part }} has yet to read them."
      - alert: WeirThrottles
        expr: rate(weir_throttled_total[5m]) > 0
        for: 15m
        annotations:
          summary: "Publishers to {{ $labels.namespace }} need more throughput units."
      - alert: WeirCommitsAreSlow
        expr: histogram_quantile(0.99, rate(weir_commit_seconds_bucket[5m])) > 0.5
        for: 10m
        annotations:
          summary: "The disk of {{ $labels.instance }} is slow to sync."
      - alert: WeirRefusesEvents
        expr: weir_store_writable == 0
        for: 1m
        annotations:
          summary: "{{ $labels.instance }} refuses events: its disk is nearly full, or a write has failed."
      - alert: WeirDiskFills
        expr: weir_disk_free_bytes < 2e9 or predict_linear(weir_disk_free_bytes[1h], 6 * 3600) < 0
        for: 15m
        annotations:
          summary: "The disk of {{ $labels.instance }} is nearly full, or will be within six hours."
