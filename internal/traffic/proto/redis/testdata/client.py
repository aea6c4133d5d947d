"""Uses a Redis server through redis-py, and prints what it gets. The arguments are its address and the pool's size."""
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import redis

host, port = sys.argv[1].split(":")
pool = redis.BlockingConnectionPool(
    host=host, port=int(port), db=1, password=os.environ["REDIS_PASSWORD"], max_connections=int(sys.argv[2]),
    health_check_interval=1, client_name="tests")
r = redis.Redis(connection_pool=pool)


def cart(i):
    r.hset(f"cart:{i}", mapping={"total": 100 * i, "user": i})
    return r.hgetall(f"cart:{i}")


with ThreadPoolExecutor(8) as users:
    print(list(users.map(cart, range(8))))

r.setex("pickled", 60, pickle.dumps({"name": "Zoë", "total": 1.5}))
print(pickle.loads(r.get("pickled")))
# A set of strings has another order in each process.
print(r.sadd("tags", *{"red", "green", "blue", "cyan", "pink"}))
print(r.pipeline().incrby("balance", 5).get("balance").execute())
try:
    r.pipeline().set("a", 1).execute_command("GET").execute()
except redis.ResponseError as e:
    print(e)
add = r.register_script("return redis.call('INCRBY', KEYS[1], ARGV[1])")
print(add(keys=["balance"], args=[7]), add(keys=["balance"], args=[1], client=r.pipeline()).execute())
r.xadd("events", {"kind": "paid", "total": 5}, id="1-1")
print(r.xread({"events": 0}, block=1000), r.blpop("jobs", 0.05))

news = r.pubsub()
news.psubscribe("news.*")
print(news.get_message(timeout=30))
print(r.publish("news.today", "hello"), news.get_message(timeout=30))
