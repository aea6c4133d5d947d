package redis

import "github.com/reprise/reprise/internal/traffic/proto"

const (
	work         = proto.Work
	housekeeping = proto.Housekeeping
	lookup       = proto.Lookup
	wait         = proto.Wait
)

// The options that several commands have.
const (
	expiry     = "EX:ttl_seconds,PX:ttl_ms,EXAT:expires_at,PXAT:expires_at_ms"
	conditions = "[NX,XX,GT,LT]"
	scanning   = "key cursor [MATCH:pattern,COUNT:batch,NOVALUES]"
	ranging    = "[BYSCORE,BYLEX,REV,WITHSCORES,LIMIT:offset:limit]"
	trimming   = "MAXLEN:max_length,MINID:oldest,LIMIT:limit"
	storing    = "[STORE:key,STOREDIST:key]"
)

// table lists the commands, with | before a subcommand. syntax.go explains the fourth column. A command that is
// missing is recorded and replayed too, but it is taken to write and its arguments have no names.
var table = []struct {
	names   string
	purpose proto.Purpose
	flags   flags
	syntax  string
	reply   *shape
}{
	// The connection.
	{"PING ECHO SELECT QUIT RESET UNWATCH READONLY READWRITE ASKING MULTI EXEC DISCARD", housekeeping, 0, "", nil},
	{"AUTH", housekeeping, hasPassword, "", nil},
	{"CLIENT|SETNAME CLIENT|GETNAME CLIENT|SETINFO CLIENT|REPLY CLIENT|CACHING", housekeeping, 0, "", nil},
	{"CLIENT|NO-EVICT CLIENT|NO-TOUCH", housekeeping, 0, "", nil},
	{"CLIENT|TRACKING", proto.Setting, 0, "[ON,OFF,REDIRECT:_]", nil},
	{"HELLO", lookup, hasPassword | givesMap, "version [AUTH:_:_,SETNAME:_]", pairs},
	{"MONITOR SYNC PSYNC SCRIPT|DEBUG", work, takesOver, "", nil},

	// The server.
	{"INFO CLIENT|INFO CLIENT|LIST CLUSTER|INFO CLUSTER|NODES", lookup, givesVerbatim, "", nil},
	{"TIME ROLE LASTSAVE CLIENT|ID CLIENT|GETREDIR ACL|WHOAMI ACL|CAT COMMAND|COUNT COMMAND|LIST", lookup, 0, "", nil},
	{"COMMAND|GETKEYS CLUSTER|MYID CLUSTER|KEYSLOT", lookup, 0, "", nil},
	{"COMMAND COMMAND|INFO COMMAND|DOCS CLUSTER|SLOTS CLUSTER|SHARDS MODULE|LIST", lookup, reshaped, "", nil},
	{"CLIENT|TRACKINGINFO FUNCTION|LIST MEMORY|STATS", lookup, reshaped, "", nil},
	{"SENTINEL|GET-MASTER-ADDR-BY-NAME SENTINEL|MASTERS SENTINEL|MASTER", lookup, reshaped, "", nil},
	{"SENTINEL|SENTINELS SENTINEL|REPLICAS SENTINEL|SLAVES", lookup, reshaped, "", nil},
	{"CONFIG|GET", lookup, givesMap, "", pairs},
	{"CONFIG|SET ACL|SETUSER", work, writes | hasPassword, "", nil},
	{"ACL|LIST ACL|GETUSER ACL|GENPASS", work, reshaped, "", passwords},
	{"FLUSHALL FLUSHDB SWAPDB SAVE BGSAVE BGREWRITEAOF SHUTDOWN", work, writes, "", nil},
	{"CLIENT|KILL CLIENT|PAUSE CLIENT|UNPAUSE CLIENT|UNBLOCK", work, writes, "", nil},
	{"DEBUG REPLICAOF SLAVEOF FAILOVER", work, writes | reshaped, "", nil},
	{"DBSIZE WAIT WAITAOF SLOWLOG|LEN SLOWLOG|GET LATENCY|LATEST", work, 0, "", nil},

	// Scripts.
	{"SCRIPT|LOAD", housekeeping, hasScript, "script", nil},
	{"SCRIPT|EXISTS", housekeeping, 0, "", nil},
	{"SCRIPT|FLUSH SCRIPT|KILL FUNCTION|LOAD FUNCTION|DELETE FUNCTION|FLUSH", work, writes, "", nil},
	{"EVAL", work, writes | hasScript, "script #key values*", nil},
	{"EVAL_RO", work, hasScript, "script #key values*", nil},
	{"EVALSHA", work, writes, "script #key values*", nil},
	{"EVALSHA_RO", work, 0, "script #key values*", nil},
	{"FCALL", work, writes, "function #key values*", nil},
	{"FCALL_RO", work, 0, "function #key values*", nil},

	// Channels, which are treated as keys.
	{"SUBSCRIBE PSUBSCRIBE SSUBSCRIBE", proto.Subscribe, 0, "key{}", keys},
	{"UNSUBSCRIBE PUNSUBSCRIBE SUNSUBSCRIBE", housekeeping, 0, "key{}", keys},
	{"PUBLISH SPUBLISH", work, writes, "key value", nil},
	{"PUBSUB|CHANNELS PUBSUB|NUMSUB PUBSUB|NUMPAT", work, 0, "key*", keys},

	// Keys.
	{"DEL UNLINK", work, writes, "key{}", nil},
	{"EXISTS TOUCH WATCH", work, 0, "key{}", nil},
	{"TYPE TTL PTTL EXPIRETIME PEXPIRETIME DUMP MEMORY|USAGE", work, 0, "key", nil},
	{"OBJECT|ENCODING OBJECT|FREQ OBJECT|IDLETIME OBJECT|REFCOUNT", work, 0, "key", nil},
	{"EXPIRE", work, writes, "key ttl_seconds " + conditions, nil},
	{"PEXPIRE", work, writes, "key ttl_ms " + conditions, nil},
	{"EXPIREAT", work, writes, "key expires_at " + conditions, nil},
	{"PEXPIREAT", work, writes, "key expires_at_ms " + conditions, nil},
	{"PERSIST MOVE", work, writes, "key", nil},
	{"RENAME RENAMENX", work, writes, "key key", nil},
	{"COPY", work, writes, "source key", nil},
	{"RESTORE", work, writes, "key ttl_ms value", nil},
	{"MIGRATE", work, writes | hasPassword, "host port key", nil},
	{"KEYS RANDOMKEY", work, 0, "key", keys},
	{"SCAN", work, 0, "cursor [MATCH:key,COUNT:batch,TYPE:type]", tuple(nil, keys)},
	{"SORT", work, writes, "source [ASC,DESC,ALPHA,BY:by,LIMIT:offset:limit,GET:get,STORE:key]", nil},
	{"SORT_RO", work, 0, "key", nil},

	// Strings.
	{"GET STRLEN GETRANGE SUBSTR GETBIT BITCOUNT BITPOS BITFIELD_RO", work, 0, "key", nil},
	{"MGET", work, 0, "key*", perKey},
	{"SET", work, writes, "key value [NX,XX,GET,KEEPTTL," + expiry + "]", nil},
	{"SETEX", work, writes, "key ttl_seconds value", nil},
	{"PSETEX", work, writes, "key ttl_ms value", nil},
	{"SETNX GETSET APPEND", work, writes, "key value", nil},
	{"SETRANGE SETBIT", work, writes, "key offset value", nil},
	{"GETEX", work, writes, "key [PERSIST," + expiry + "]", nil},
	{"GETDEL INCR DECR BITFIELD", work, writes, "key", nil},
	{"INCRBY DECRBY INCRBYFLOAT", work, writes, "key amount", nil},
	{"MSET MSETNX", work, writes, "=keys", nil},
	{"BITOP", work, writes, "operation key source*", nil},
	{"LCS", work, reshaped, "key key", nil},
	{"PFADD", work, writes, "key members{}", nil},
	{"PFCOUNT", work, 0, "key{}", nil},
	{"PFMERGE", work, writes, "key source*", nil},

	// Hashes.
	{"HSET HMSET HSETNX", work, writes, "key =fields", nil},
	{"HGET", work, 0, "key field", perField},
	{"HMGET", work, 0, "key fields*", perField},
	{"HGETALL", work, givesMap, "key", pairs},
	{"HEXISTS HSTRLEN", work, 0, "key field", nil},
	{"HKEYS HVALS HLEN", work, 0, "key", nil},
	{"HDEL", work, writes, "key fields{}", nil},
	{"HINCRBY HINCRBYFLOAT", work, writes, "key field amount", nil},
	{"HRANDFIELD", work, reshaped, "key count [WITHVALUES]", randomFields},
	{"HSCAN", work, 0, scanning, tuple(nil, pairs)},
	{"HEXPIRE", work, writes, "key ttl_seconds", nil},
	{"HPEXPIRE", work, writes, "key ttl_ms", nil},
	{"HTTL HPTTL HEXPIRETIME HPEXPIRETIME", work, 0, "key", nil},

	// Lists.
	{"LPUSH RPUSH LPUSHX RPUSHX", work, writes, "key values*", nil},
	{"LPOP RPOP", work, writes, "key count", nil},
	{"LLEN LINDEX", work, 0, "key", nil},
	{"LPOS", work, 0, "key value", nil},
	{"LRANGE", work, 0, "key start stop", nil},
	{"LTRIM", work, writes, "key start stop", nil},
	{"LSET", work, writes, "key index value", nil},
	{"LREM", work, writes, "key count value", nil},
	{"LINSERT", work, writes, "key [BEFORE,AFTER] pivot value", nil},
	{"RPOPLPUSH LMOVE", work, writes, "key key", nil},
	{"LMPOP", work, writes | givesNullArray, "#key", popped},
	{"BLPOP BRPOP", wait, writes | givesNullArray, "key< timeout", popped},
	{"BRPOPLPUSH", wait, writes | givesNullArray, "key key timeout", nil},
	{"BLMOVE", wait, writes | givesNullArray, "key key from to timeout", nil},
	{"BLMPOP", wait, writes | givesNullArray, "timeout #key", popped},

	// Sets.
	{"SADD SREM", work, writes, "key members{}", nil},
	{"SMEMBERS SINTER SUNION", work, givesSet, "key{}", nil},
	{"SDIFF", work, givesSet, "key*", nil},
	{"SISMEMBER", work, 0, "key member", nil},
	{"SMISMEMBER", work, 0, "key members*", nil},
	{"SCARD SRANDMEMBER", work, 0, "key", nil},
	{"SPOP", work, writes | givesSet, "key count", nil},
	{"SMOVE", work, writes, "key key member", nil},
	{"SINTERSTORE SUNIONSTORE SDIFFSTORE", work, writes, "key source*", nil},
	{"SINTERCARD ZINTERCARD", work, 0, "#key", nil},
	{"SSCAN ZSCAN", work, 0, scanning, nil},

	// Sorted sets.
	{"ZADD", work, writes | givesDoubles, "key [NX,XX,GT,LT,CH,INCR] =scores", nil},
	{"ZINCRBY", work, writes | givesDoubles, "key amount member", nil},
	{"ZREM", work, writes, "key members{}", nil},
	{"ZSCORE", work, givesDoubles, "key member", nil},
	{"ZMSCORE", work, givesDoubles, "key members*", nil},
	{"ZRANK ZREVRANK", work, reshaped, "key member [WITHSCORE]", nil},
	{"ZCARD", work, 0, "key", nil},
	{"ZCOUNT ZLEXCOUNT", work, 0, "key start stop", nil},
	{"ZRANGE ZREVRANGE ZRANGEBYSCORE ZREVRANGEBYSCORE", work, 0, "key start stop " + ranging, nil},
	{"ZRANGEBYLEX ZREVRANGEBYLEX", work, 0, "key start stop " + ranging, nil},
	{"ZRANDMEMBER", work, 0, "key count [WITHSCORES]", nil},
	{"ZREMRANGEBYSCORE ZREMRANGEBYRANK ZREMRANGEBYLEX", work, writes, "key start stop", nil},
	{"ZRANGESTORE GEOSEARCHSTORE", work, writes, "key source", nil},
	{"ZUNION ZINTER ZDIFF", work, reshaped, "#key", nil},
	{"ZUNIONSTORE ZINTERSTORE ZDIFFSTORE", work, writes, "key #source", nil},
	{"ZPOPMIN ZPOPMAX", work, writes | reshaped, "key count", nil},
	{"ZMPOP", work, writes | reshaped | givesNullArray, "#key", popped},
	{"BZPOPMIN BZPOPMAX", wait, writes | reshaped | givesNullArray, "key< timeout", popped},
	{"BZMPOP", wait, writes | reshaped | givesNullArray, "timeout #key", popped},
	{"GEOADD", work, writes, "key", nil},
	{"GEODIST GEOHASH GEOPOS GEOSEARCH GEORADIUS_RO GEORADIUSBYMEMBER_RO", work, reshaped, "key", nil},
	{"GEORADIUS", work, writes | reshaped, "source longitude latitude radius unit " + storing, nil},
	{"GEORADIUSBYMEMBER", work, writes | reshaped, "source member radius unit " + storing, nil},

	// Streams. A read is a Wait only with BLOCK.
	{"XADD", work, writes, "key [NOMKSTREAM,KEEPREF,DELREF,ACKED," + trimming + "] entry =fields", nil},
	{"XTRIM", work, writes, "key [" + trimming + "]", nil},
	{"XLEN XPENDING", work, 0, "key", nil},
	{"XRANGE XREVRANGE", work, 0, "key start stop [COUNT:count]", entries},
	{"XDEL", work, writes, "key entries{}", nil},
	{"XACK", work, writes, "key group entries{}", nil},
	{"XCLAIM", work, writes, "key group consumer", entries},
	{"XAUTOCLAIM", work, writes, "key group consumer", tuple(nil, entries)},
	{"XSETID XGROUP|CREATE XGROUP|DESTROY XGROUP|SETID", work, writes, "key", nil},
	{"XGROUP|CREATECONSUMER XGROUP|DELCONSUMER", work, writes, "key group consumer", nil},
	{"XINFO|STREAM XINFO|GROUPS XINFO|CONSUMERS", work, reshaped, "key", streamInfo},
	{"XREAD", wait, reshaped | givesNullArray, "[COUNT:count,BLOCK:timeout] =streams", streams},
	{
		"XREADGROUP", wait, writes | reshaped | givesNullArray,
		"[GROUP:group:consumer,COUNT:count,BLOCK:timeout,NOACK] =streams", streams,
	},
}

// pushSpecs describe what a server sends unasked, by the word that it starts with. They are no commands.
var pushSpecs = map[string]*spec{
	"MESSAGE":    pushSpec("MESSAGE", tuple(nil, keys)),
	"SMESSAGE":   pushSpec("SMESSAGE", tuple(nil, keys)),
	"PMESSAGE":   pushSpec("PMESSAGE", tuple(nil, keys, keys)),
	"INVALIDATE": pushSpec("INVALIDATE", tuple(nil, keys)),
	otherPush:    pushSpec(otherPush, nil),
}

const otherPush = "PUSH"

func pushSpec(name string, reply *shape) *spec {
	return &spec{name: name, purpose: proto.Push, syntax: parseSyntax("key channel"), reply: reply}
}
