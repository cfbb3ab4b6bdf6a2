open_namespace()
return {now, redis.call('HGETALL', KEYS[2])}
