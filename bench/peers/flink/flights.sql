create table flights (
  `date` timestamp_ltz(3), delay bigint, distance bigint, origin string, destination string,
  watermark for `date` as `date` - interval '5' second
) with ('connector' = 'filesystem', 'path' = '${INPUT}/flights.split', 'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601');

-- name: filter
select `date`, origin, destination, delay / 60e0 as `hours`, distance * 1.609e0 as km
from flights where delay > 15 and distance > 500

-- name: tumbling
select origin, window_start, window_end, count(*) as flights, avg(cast(delay as double)) as mean, max(delay) as worst
from table(tumble(table flights, descriptor(`date`), interval '1' hour))
group by origin, window_start, window_end

-- name: hopping
select origin, window_start, window_end, count(*) as flights, avg(cast(delay as double)) as mean, max(delay) as worst
from table(hop(table flights, descriptor(`date`), interval '1' hour, interval '24' hour))
group by origin, window_start, window_end

-- name: sessions
-- Flink also merges events that are exactly the gap apart, so its gap is a second shorter.
select origin, destination, window_start, window_end + interval '1' second as window_end,
  count(*) as flights, avg(cast(delay as double)) as mean, max(delay) as worst
from table(session(table flights partition by (origin, destination), descriptor(`date`), interval '2:59:59' hour to second))
group by origin, destination, window_start, window_end

-- name: lookup
select `date`, origin, destination, table_value(origin) as usual from flights

-- name: join
select a.`date`, a.origin, a.destination as via, cast(b.`date` as timestamp(3)) as onward_date, b.destination
from flights a join flights b on a.destination = b.origin and b.`date` between a.`date` and a.`date` + interval '2' hour
where a.delay > 60 and b.delay > 60
