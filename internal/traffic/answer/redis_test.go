package answer

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/redis"
)

const (
	redisOrigin = "redis://cache.test:6379"
	timedOut    = "*-1\r\n"
	one         = ":1\r\n"
)

// words returns the words of a text as an array in RESP.
func words(text string) string {
	list := strings.Fields(text)
	out := fmt.Sprintf("*%d\r\n", len(list))
	for _, word := range list {
		out += fmt.Sprintf("$%d\r\n%s\r\n", len(word), word)
	}
	return out
}

// redis adds a command and its reply, or with no command a message that the server sent unasked.
func (tr *traffic) redis(start, end, conn int, command, reply string) {
	if tr.decoders[conn] == nil {
		info := proto.Connection{ID: int64(conn), Direction: recording.Out, Destination: redisOrigin}
		tr.decoders[conn] = redis.Protocol{}.NewDecoder(info, func(op *recording.Operation) { tr.ops = append(tr.ops, op) })
	}
	feed := func(from proto.Side, at int, data string) {
		tr.decoders[conn].Feed(proto.Segment{From: from, Data: []byte(data), Time: millis(at), Acked: proto.NoAck})
	}
	if command != "" {
		feed(proto.Client, start, words(command))
	}
	feed(proto.Server, end, reply)
}

// A redisClient speaks RESP by hand, so that a test can do other things between a command and its reply.
type redisClient struct {
	t *testing.T
	net.Conn
	replies *bufio.Reader
}

func (r *databaseReplay) redisClient() *redisClient {
	client, server := net.Pipe()
	go redis.Protocol{}.Respond(server, proto.RespondOptions{
		Answerer: r.book, NewSession: r.book.NewSession, Origin: redisOrigin,
	})
	r.t.Cleanup(func() { _ = client.Close() })
	return &redisClient{t: r.t, Conn: client, replies: bufio.NewReader(client)}
}

func (c *redisClient) send(command string) { must(c.Write([]byte(words(command)))) }

func (c *redisClient) expect(want string) {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(time.Minute))
	for line := range strings.Lines(want) {
		if got, err := c.replies.ReadString('\n'); got != line {
			c.t.Fatalf("got %q (%v), want %q of %q", got, err, line, want)
		}
	}
}

func (c *redisClient) expectNothing() {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(30 * time.Millisecond))
	if early, err := c.replies.Peek(1); err == nil {
		c.t.Fatalf("got %q before its cause", early)
	}
}

func (c *redisClient) want(command, reply string) {
	c.t.Helper()
	c.send(command)
	c.expect(reply)
}

func TestABlockingRead(t *testing.T) {
	const take = "BRPOP jobs 0.05"
	jobs := []string{"ann", "bob"}
	recorded := recordTraffic(t, func(tr *traffic) {
		tr.redis(0, 50, 9, take, timedOut)
		for i, job := range jobs {
			at := 70 + 20*i
			tr.redis(at+1, at+2, 1, "LPUSH jobs "+job, one)
			tr.redis(at-10, at+3, 9, take, words("jobs "+job))
			tr.redis(at+4, at+5, 9, "SADD sent "+job, one)
			tr.request(at, at+6, "POST /mail", "")
		}
	})
	// The worker does a number of jobs, and writes a number of times for each.
	service := func(done, writes int) func(*databaseReplay) {
		return func(r *databaseReplay) {
			web, worker := r.redisClient(), r.redisClient()
			for i, job := range jobs {
				if i < done {
					worker.want(take, timedOut)
					worker.want(take, timedOut)
				}
				r.serve("POST /mail", func() { web.want("LPUSH jobs "+job, one) })
				if i >= done {
					continue
				}
				worker.want(take, words("jobs "+job))
				for range writes {
					worker.want("SADD sent "+job, one)
				}
			}
		}
	}
	const dropped, more = "the write is no longer made | SADD", "made more often than in the recording | SADD"
	wantProblems(t, recorded.replay(t, false, service(2, 1)))
	wantProblems(t, recorded.replay(t, false, service(2, 0)), dropped, dropped)
	wantProblems(t, recorded.replay(t, false, service(2, 2)), more, more)
	wantProblems(t, recorded.replay(t, false, service(1, 1)), "no longer polls with this statement | BRPOP", dropped)
}

func TestASubscription(t *testing.T) {
	const subscribed = "*3\r\n$9\r\nsubscribe\r\n$4\r\nnews\r\n:1\r\n"
	messages := []string{"first", "second"}
	recorded := recordTraffic(t, func(tr *traffic) {
		tr.redis(1, 2, 9, "SUBSCRIBE news", subscribed)
		for i, message := range messages {
			at := 10 + 10*i
			tr.redis(at+1, at+2, 1, "PUBLISH news "+message, one)
			tr.redis(0, at+3, 9, "", words("message news "+message))
			tr.request(at, at+5, "POST /news", "")
		}
	})
	service := func(listens bool) func(*databaseReplay) {
		return func(r *databaseReplay) {
			web, listener := r.redisClient(), r.redisClient()
			if listens {
				listener.want("SUBSCRIBE news", subscribed)
			}
			for _, message := range messages {
				listener.expectNothing()
				r.serve("POST /news", func() { web.want("PUBLISH news "+message, one) })
				if listens {
					listener.expect(words("message news " + message))
				}
			}
			listener.expectNothing()
		}
	}
	const lost = "the message has no subscriber any more"
	wantProblems(t, recorded.replay(t, false, service(true)))
	wantProblems(t, recorded.replay(t, false, service(false)), "no longer made | SUBSCRIBE", lost, lost)
}
