create view people as from read_json('${INPUT}/people.jsonl', format = 'newline_delimited', columns = {
  id: 'bigint', name: 'varchar', city: 'varchar', state: 'varchar', dateTime: 'timestamp'});
create view auctions as from read_json('${INPUT}/auctions.jsonl', format = 'newline_delimited', columns = {
  id: 'bigint', itemName: 'varchar', description: 'varchar', initialBid: 'bigint', reserve: 'bigint',
  dateTime: 'timestamp', expires: 'timestamp', seller: 'bigint', category: 'bigint', extra: 'varchar'});
create view bids as from read_json('${INPUT}/bids.jsonl', format = 'newline_delimited', columns = {
  auction: 'bigint', bidder: 'bigint', price: 'bigint', channel: 'varchar', url: 'varchar', dateTime: 'timestamp', extra: 'varchar'});
create view offers as
  select a.*, auction, bidder, price, b.dateTime as bid_dateTime, b.extra as bid_extra
  from auctions a join bids b on id = auction and b.dateTime between a.dateTime and expires;
create view sales as select id, category, seller, expires, max(price) as price from offers group by all;
create macro slot(t, seconds) as time_bucket(to_seconds(seconds), t, timestamp '1970-01-01');

-- name: q0
select * exclude (channel, url) from bids

-- name: q1
select auction, bidder, price * 0.908::double as price, dateTime, extra from bids

-- name: q2
select auction, price from bids where auction % 123 = 0

-- name: q3
select name, city, state, a.id from auctions a join people p on seller = p.id where category = 10 and state in ('CA', 'ID', 'OR')

-- name: q4
select category, avg(price) as mean from sales group by category

-- name: q4 settled
from written qualify row_number() over (partition by category order by rowid desc) = 1

-- name: q5
with slices as (select auction, slot(dateTime, 2) as slice, count(*) as n from bids group by all),
windows as (select auction, slice - to_seconds(2 * back) as start, sum(n)::bigint as num from slices, range(5) as steps(back) group by all)
select auction, num from windows qualify num = max(num) over (partition by start)

-- name: q6
select seller, id, avg(price) over (partition by seller order by expires, id rows 9 preceding) as mean from sales

-- name: q7
select * exclude (channel, url) from bids qualify price = max(price) over (partition by slot(dateTime, 10))

-- name: q8
select p.id, name, slot(p.dateTime, 10) as window_start
from people p semi join auctions a on seller = p.id and slot(a.dateTime, 10) = slot(p.dateTime, 10)

-- name: q9
from offers qualify row_number() over (partition by id order by price desc, bid_dateTime) = 1

-- name: q9 settled
from written qualify row_number() over (partition by id order by rowid desc) = 1

-- name: q10
select * exclude (channel, url), strftime(dateTime, '%Y-%m-%d') as day, strftime(dateTime, '%H:%M') as minute from bids

-- name: q11
with marked as (
  select bidder, dateTime, coalesce(dateTime >= lag(dateTime) over (partition by bidder order by dateTime) + interval 10 seconds, true) as opens
  from bids),
numbered as (select *, sum(opens::int) over (partition by bidder order by dateTime) as spell from marked)
select bidder, min(dateTime) as window_start, max(dateTime) + interval 10 seconds as window_end, count(*) as bid_count
from numbered group by bidder, spell

-- name: q12
-- Where the windows fall depends on the run, so only each bidder's total is compared.
select bidder, count(*) as bid_count from bids group by bidder

-- name: q12 settled
select bidder, sum(bid_count) from written group by bidder

-- name: q13
select auction, bidder, price, dateTime, value from bids join read_json('${INPUT}/table.jsonl') on key = auction % 10000

-- name: q14
select auction, bidder, price * 0.908::double as price,
  case when hour(dateTime) in (7, 19) then 'otherTime' when hour(dateTime) between 8 and 18 then 'dayTime' else 'nightTime' end as bidTimeType,
  dateTime, extra, len(string_split(extra, 'c')) - 1 as c_counts
from bids where bids.price * 0.908 > 1e6 and bids.price * 0.908 < 5e7

-- name: q15
select dateTime::date as day,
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
from bids group by all

-- name: q15 settled
from written qualify row_number() over (partition by day order by rowid desc) = 1

-- name: q16
select channel, dateTime::date as day, strftime(max(dateTime), '%H:%M') as minute,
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
from bids group by all

-- name: q16 settled
from written qualify row_number() over (partition by channel, day order by rowid desc) = 1

-- name: q17
select auction, dateTime::date as day,
  count(*) as total_bids,
  count(*) filter (where price < 10000) as rank1_bids,
  count(*) filter (where price between 10000 and 999999) as rank2_bids,
  count(*) filter (where price >= 1000000) as rank3_bids,
  min(price) as min_price, max(price) as max_price, avg(price) as avg_price, sum(price)::bigint as sum_price
from bids group by all

-- name: q17 settled
from written qualify row_number() over (partition by auction, day order by rowid desc) = 1

-- name: q18
from bids qualify dateTime = max(dateTime) over (partition by bidder, auction)

-- name: q18 settled
from written qualify row_number() over (partition by bidder, auction order by rowid desc) = 1

-- name: q19
from bids qualify row_number() over (partition by auction order by price desc, dateTime) <= 10

-- name: q19 settled
from written qualify row_number() over (partition by auction order by price desc, dateTime) <= 10

-- name: q20
select b.*, a.* exclude (id) rename (dateTime as auction_dateTime, extra as auction_extra)
from bids b join auctions a on auction = id where category = 10

-- name: q21
select auction, bidder, price, channel, coalesce(
  (list_position(['apple', 'google', 'facebook', 'baidu'], lower(channel)) - 1)::varchar,
  nullif(regexp_extract(url, '(?:^|&)channel_id=([^&]*)', 1), '')) as channel_id
from bids where channel_id is not null

-- name: q22
select auction, bidder, price, channel, split_part(url, '/', 4) as dir1, split_part(url, '/', 5) as dir2, split_part(url, '/', 6) as dir3
from bids
