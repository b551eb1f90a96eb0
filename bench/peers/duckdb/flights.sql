create view flights as from read_json('${INPUT}/flights.jsonl', format = 'newline_delimited',
  columns = {date: 'timestamp', delay: 'bigint', distance: 'bigint', origin: 'varchar', destination: 'varchar'});

-- name: filter
select date, origin, destination, delay / 60 as hours, distance * 1.609::double as km
from flights where delay > 15 and distance > 500

-- name: tumbling
select origin, date_trunc('hour', date) as window_start, window_start + interval 1 hour as window_end,
  count(*) as flights, avg(delay) as mean, max(delay) as worst
from flights group by origin, window_start

-- name: hopping
with hours as (
  select origin, date_trunc('hour', date) as hour, count(*) as n, sum(delay) as total, max(delay) as worst
  from flights group by all)
select origin, hour - to_hours(back) as window_start, window_start + interval 24 hours as window_end,
  sum(n)::bigint as flights, sum(total) / sum(n) as mean, max(worst) as worst
from hours, range(24) as steps(back) group by origin, window_start

-- name: sessions
with marked as (
  select *, coalesce(date >= lag(date) over (partition by origin, destination order by date) + interval 3 hours, true) as opens
  from flights),
numbered as (select *, sum(opens::int) over (partition by origin, destination order by date) as run from marked)
select origin, destination, min(date) as window_start, max(date) + interval 3 hours as window_end,
  count(*) as flights, avg(delay) as mean, max(delay) as worst
from numbered group by origin, destination, run

-- name: lookup
select date, origin, destination, value as usual
from flights left join read_json('${INPUT}/table.jsonl') on origin = key

-- name: join
with late as materialized (from flights where delay > 60)
select a.date, a.origin, a.destination as via, b.date as onward_date, b.destination
from late a, (values (0), (1)) as days(ahead), late b
where a.destination = b.origin and a.date::date + ahead = b.date::date and b.date between a.date and a.date + interval 2 hours
