create table people (
  id bigint, name string, city string, state string,
  `dateTime` timestamp_ltz(3), extra string, watermark for `dateTime` as `dateTime` - interval '5' second
) with ('connector' = 'filesystem', 'path' = '${INPUT}/people.split', 'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601');
create table auctions (
  id bigint, itemName string, description string, initialBid bigint, reserve bigint, expires timestamp_ltz(3), seller bigint, category bigint,
  `dateTime` timestamp_ltz(3), extra string, watermark for `dateTime` as `dateTime` - interval '5' second
) with ('connector' = 'filesystem', 'path' = '${INPUT}/auctions.split', 'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601');
create table bids (
  auction bigint, bidder bigint, price bigint, channel string, url string, arrived as proctime(),
  `dateTime` timestamp_ltz(3), extra string, watermark for `dateTime` as `dateTime` - interval '5' second
) with ('connector' = 'filesystem', 'path' = '${INPUT}/bids.split', 'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601');
create temporary view plain_auctions as
  select id, itemName, description, initialBid, reserve, cast(`dateTime` as timestamp(3)) as `dateTime`,
    cast(expires as timestamp(3)) as expires, seller, category, extra
  from auctions;
create temporary view plain_bids as
  select auction, bidder, price, channel, url, cast(`dateTime` as timestamp(3)) as `dateTime`, extra from bids;
create temporary view offers as
  select a.*, auction, bidder, price, b.`dateTime` as bid_dateTime, b.extra as bid_extra
  from plain_auctions a join plain_bids b on id = auction and b.`dateTime` between a.`dateTime` and expires;
create temporary view dated_bids as select *, cast(`dateTime` as date) as `day` from plain_bids;

-- name: q0
select auction, bidder, price, `dateTime`, extra from bids

-- name: q1
select auction, bidder, price * 0.908e0 as price, `dateTime`, extra from bids

-- name: q2
select auction, price from bids where auction % 123 = 0

-- name: q3
select name, city, state, a.id from auctions a join people p on seller = p.id where category = 10 and state in ('CA', 'ID', 'OR')

-- name: q4
set table.exec.mini-batch.enabled = true;
set table.exec.mini-batch.allow-latency = 2s;
set table.exec.mini-batch.size = 50000;
with sales as (select category, max(price) as price from offers group by id, category)
select category, cast(sum(price) as double) / count(*) as mean from sales group by category

-- name: q5
with counts as (
  select auction, window_start, window_end, count(*) as num
  from table(hop(table bids, descriptor(`dateTime`), interval '2' second, interval '10' second))
  group by auction, window_start, window_end),
peaks as (select window_start, window_end, max(num) as peak from counts group by window_start, window_end)
select auction, num from counts c join peaks p on c.window_start = p.window_start and c.window_end = p.window_end and num = peak

-- name: q7
-- A window's top keeps one row where a join would keep all. It drops ties, of which the generated bids have none.
select auction, bidder, price, `dateTime`, extra from (
  select *, row_number() over (partition by window_start, window_end order by price desc) as place
  from table(tumble(table bids, descriptor(`dateTime`), interval '10' second)))
where place = 1

-- name: q8
with newcomers as (
  select id, name, window_start, window_end from table(tumble(table people, descriptor(`dateTime`), interval '10' second))
  group by id, name, window_start, window_end),
sellers as (
  select seller, window_start, window_end from table(tumble(table auctions, descriptor(`dateTime`), interval '10' second))
  group by seller, window_start, window_end)
select id, name, n.window_start from newcomers n join sellers s on id = seller and n.window_start = s.window_start and n.window_end = s.window_end

-- name: q9
select id, itemName, description, initialBid, reserve, `dateTime`, expires, seller, category, extra, auction, bidder, price, bid_dateTime, bid_extra
from (select *, row_number() over (partition by id order by price desc, bid_dateTime) as place from offers)
where place = 1

-- name: q10
select auction, bidder, price, `dateTime`, extra, `day`, date_format(`dateTime`, 'HH:mm') as `minute` from dated_bids

-- name: q11
-- Flink also merges events that are exactly the gap apart, so its gap is a millisecond shorter.
select bidder, window_start, window_end + interval '0.001' second as window_end, count(*) as bid_count
from table(session(table bids partition by bidder, descriptor(`dateTime`), interval '9.999' second))
group by bidder, window_start, window_end

-- name: q12
select bidder, window_start, window_end, count(*) as bid_count
from table(tumble(table bids, descriptor(arrived), interval '10' second))
group by bidder, window_start, window_end

-- name: q13
select * from (select auction, bidder, price, `dateTime`, table_value(cast(auction % 10000 as string)) as `value` from bids)
where `value` is not null

-- name: q14
select auction, bidder, price * 0.908e0 as price,
  case when hour(`dateTime`) in (7, 19) then 'otherTime' when hour(`dateTime`) between 8 and 18 then 'dayTime' else 'nightTime' end as bidTimeType,
  `dateTime`, extra, char_length(extra) - char_length(replace(extra, 'c', '')) as c_counts
from bids where price * 0.908e0 > 1e6 and price * 0.908e0 < 5e7

-- name: q15
set table.exec.mini-batch.enabled = true;
set table.exec.mini-batch.allow-latency = 2s;
set table.exec.mini-batch.size = 50000;
select `day`,
  count(*) as total_bids,
  count(*) filter (where price < 10000) as rank1_bids,
  count(*) filter (where price between 10000 and 999999) as rank2_bids,
  count(*) filter (where price >= 1000000) as rank3_bids,
  count(distinct bidder) as total_bidders,
  count(distinct bidder) filter (where price < 10000) as rank1_bidders,
  count(distinct bidder) filter (where price between 10000 and 999999) as rank2_bidders,
  count(distinct bidder) filter (where price >= 1000000) as rank3_bidders,
  count(distinct auction) as total_auctions,
  count(distinct auction) filter (where price < 10000) as rank1_auctions,
  count(distinct auction) filter (where price between 10000 and 999999) as rank2_auctions,
  count(distinct auction) filter (where price >= 1000000) as rank3_auctions
from dated_bids group by `day`

-- name: q16
set table.exec.mini-batch.enabled = true;
set table.exec.mini-batch.allow-latency = 2s;
set table.exec.mini-batch.size = 50000;
select channel, `day`, date_format(max(`dateTime`), 'HH:mm') as `minute`,
  count(*) as total_bids,
  count(*) filter (where price < 10000) as rank1_bids,
  count(*) filter (where price between 10000 and 999999) as rank2_bids,
  count(*) filter (where price >= 1000000) as rank3_bids,
  count(distinct bidder) as total_bidders,
  count(distinct bidder) filter (where price < 10000) as rank1_bidders,
  count(distinct bidder) filter (where price between 10000 and 999999) as rank2_bidders,
  count(distinct bidder) filter (where price >= 1000000) as rank3_bidders,
  count(distinct auction) as total_auctions,
  count(distinct auction) filter (where price < 10000) as rank1_auctions,
  count(distinct auction) filter (where price between 10000 and 999999) as rank2_auctions,
  count(distinct auction) filter (where price >= 1000000) as rank3_auctions
from dated_bids group by channel, `day`

-- name: q17
set table.exec.mini-batch.enabled = true;
set table.exec.mini-batch.allow-latency = 2s;
set table.exec.mini-batch.size = 50000;
select auction, `day`,
  count(*) as total_bids,
  count(*) filter (where price < 10000) as rank1_bids,
  count(*) filter (where price between 10000 and 999999) as rank2_bids,
  count(*) filter (where price >= 1000000) as rank3_bids,
  min(price) as min_price, max(price) as max_price, avg(cast(price as double)) as avg_price, sum(price) as sum_price
from dated_bids group by auction, `day`

-- name: q18
select auction, bidder, price, channel, url, `dateTime`, extra
from (select *, row_number() over (partition by bidder, auction order by `dateTime` desc) as place from bids)
where place = 1

-- name: q19
-- Without the rank, Flink writes only the bid that enters, as Weir does, and not each one that moves down.
select auction, bidder, price, channel, url, `dateTime`, extra
from (select *, row_number() over (partition by auction order by price desc, `dateTime`) as place from plain_bids)
where place <= 10

-- name: q20
select b.*, itemName, description, initialBid, reserve, a.`dateTime` as auction_dateTime, expires, seller, category, a.extra as auction_extra
from plain_bids b join plain_auctions a on auction = id where category = 10

-- name: q21
select * from (
  select auction, bidder, price, channel,
    case lower(channel) when 'apple' then '0' when 'google' then '1' when 'facebook' then '2' when 'baidu' then '3'
      else regexp_extract(url, '(?:^|&)channel_id=([^&]*)', 1) end as channel_id
  from bids)
where channel_id is not null

-- name: q22
select auction, bidder, price, channel, split_index(url, '/', 3) as dir1, split_index(url, '/', 4) as dir2, split_index(url, '/', 5) as dir3
from bids
