// Command goredis uses a Redis server through go-redis, and prints what it gets. Its arguments are the server's address,
// the size of the pool and the version of RESP.
package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

func main() {
	size, _ := strconv.Atoi(os.Args[2])
	version, _ := strconv.Atoi(os.Args[3])
	ctx := context.Background()
	client := redis.NewClient(&redis.Options{
		Addr: os.Args[1], Password: os.Getenv("REDIS_PASSWORD"), DB: 2, PoolSize: size, Protocol: version,
		ClientName: "tests",
	})
	defer client.Close()

	carts := make([]map[string]string, 8)
	var users sync.WaitGroup
	for i := range carts {
		users.Go(func() {
			key := "cart:" + strconv.Itoa(i)
			// A map is sent in another order each time.
			client.HSet(ctx, key, map[string]any{"total": 100 * i, "user": i, "a": 1, "b": 2, "c": 3})
			carts[i] = client.HGetAll(ctx, key).Val()
		})
	}
	users.Wait()
	fmt.Println(carts)

	fmt.Println(client.Set(ctx, "blob", []byte{0, 0xff, '\r', '\n'}, time.Hour).Result())
	fmt.Println(client.Get(ctx, "blob").Bytes())
	fmt.Println(client.Get(ctx, "missing").Result())
	fmt.Println(client.Incr(ctx, "blob").Result())
	client.ZAdd(ctx, "board", redis.Z{Score: 1.5, Member: "ann"}, redis.Z{Score: 2, Member: "bob"})
	fmt.Println(client.ZRangeWithScores(ctx, "board", 0, -1).Result())
	fmt.Println(client.Pipelined(ctx, func(p redis.Pipeliner) error {
		p.RPush(ctx, "jobs", "first")
		p.LLen(ctx, "jobs")
		return nil
	}))
	fmt.Println(client.Watch(ctx, func(tx *redis.Tx) error {
		results, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error {
			p.IncrBy(ctx, "balance", 5)
			p.HGet(ctx, "cart:1", "total")
			return nil
		})
		fmt.Println(results)
		return err
	}, "balance"))
	script := redis.NewScript("return redis.call('INCRBY', KEYS[1], ARGV[1])")
	for range 2 {
		fmt.Println(script.Run(ctx, client, []string{"balance"}, 7).Result())
	}
	fmt.Println(client.BLPop(ctx, time.Second, "jobs").Result())

	news := client.Subscribe(ctx, "news")
	defer news.Close()
	fmt.Println(news.Receive(ctx))
	fmt.Println(client.Publish(ctx, "news", "hello").Result())
	fmt.Println(news.ReceiveMessage(ctx))
}
