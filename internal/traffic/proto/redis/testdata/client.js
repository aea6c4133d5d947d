// Uses a Redis server through node-redis, and prints what it gets. The arguments are its address, the number of
// connections and the version of RESP.
const { createClient } = require('redis')

const [address, size, version] = process.argv.slice(2)
const connect = () =>
  createClient({ url: `redis://:${process.env.REDIS_PASSWORD}@${address}/5`, RESP: Number(version) }).connect()
const print = (...values) => console.log(JSON.stringify(values))

async function main() {
  const pool = await Promise.all(Array.from({ length: Number(size) }, connect))
  const client = pool[0]
  print(await Promise.all(Array.from({ length: 8 }, async (_, i) => {
    const own = pool[i % pool.length]
    await own.hSet(`cart:${i}`, { total: 100 * i, user: i })
    return own.hGetAll(`cart:${i}`)
  })))
  print(await client.set('page', '{"a": 1}', { EX: 60 }), await client.mGet(['page', 'missing']))
  print(await client.multi().incrBy('balance', 5).get('balance').exec())
  print(await client.incr('page').catch(error => error.message))
  await client.zAdd('board', [{ score: 1.5, value: 'ann' }])
  print(await client.zRangeWithScores('board', 0, -1), await client.blPop('jobs', 0.05))

  const listener = await connect()
  let hear
  const heard = new Promise(resolve => { hear = resolve })
  await listener.subscribe(['news', 'sport'], hear)
  print(await client.publish('sport', 'hello'), await heard)
  await listener.unsubscribe()
  await Promise.all([listener, ...pool].map(each => each.close()))
}

main()
