# The sides of the join have different keys and numbers of partitions, and every lane needs the whole table.
sources:
  order-log: {file: orders.jsonl, to: orders}
  payment-log: {file: payments.jsonl, to: payments}
  shop-list: {file: shops.jsonl, to: shops}
topics:
  orders: {partitions: 3, key: shop, time: at}
  payments: {partitions: 2, key: card, time: at}
  shops: {partitions: 2, key: name}
pipelines:
  job:
    from: orders
    steps:
      - lookup: {topic: shops, key: shop, as: place}
      - join: {topic: payments, as: payment, match: payment.order == id, within: 10m, optional: true}
      - map: {id: id, town: place.town, card: payment.card}
    to: settled
sinks:
  screen: {from: settled, stdout: {}}
