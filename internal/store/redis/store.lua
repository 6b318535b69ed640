-- Every change to the store, and every read that needs two commands.
--
-- Keys, after "tutti:":
--   stream:NAME         list of entries
--   record:KEY          hash of version and value
--   records             sorted set of record keys, for ranges
--   version             the last record version given out
--   counters:GROUP      hash
--   tasks:QUEUE         hash of task id to its state
--   due:HOLDER:QUEUE    sorted set of task ids by time; HOLDER is empty for unleased tasks
--   work:QUEUE          Redis stream with an entry for each leased task, pending for
--                       its holder in the consumer group, and deleted on release
--   holders             sorted set of holders by the end of their lease
--   claims:HOLDER       hash of queue to the last Claim's number and answer
--   reviewed:HOLDER     how many doubts the holder had at its last review
--   snapshot            only during one: hash of what keys held when it began

local call = redis.call
local P, GROUP, NOBODY, NEVER = 'tutti:', 'holders', '', math.huge
local HOLDERS = P .. 'holders'

-- Tasks go by the caller's clock, in microseconds, like the times that it sets.
local me, lease, channel, now = ARGV[2], tonumber(ARGV[3]), ARGV[4], tonumber(ARGV[5])

local position = 5
local function arg()
  position = position + 1
  return ARGV[position]
end

-- Lua would write a large number with an exponent.
local function digits(n) return n == NEVER and '' or string.format('%.0f', n) end
local function timeOf(text) return tonumber(text) or NEVER end
local function announce(news) call('PUBLISH', channel, news) end

local function serverMicros()
  local time = call('TIME')
  return time[1] * 1e6 + time[2]
end

-- Snapshots. While one is being read, each write first saves what it would change.

local SNAPSHOT, SNAPSHOT_LIFE, PAGE = P .. 'snapshot', 60000, 256

local snapshotting
local function isSnapshotting()
  if snapshotting == nil then snapshotting = call('EXISTS', SNAPSHOT) == 1 end
  return snapshotting
end

local function isStream(key) return string.find(key, P .. 'stream:', 1, true) == 1 end

-- contents gives a hash, or a stretch of a stream without what was appended later.
local function contents(key, from, count)
  if not isStream(key) then return call('HGETALL', key) end
  local length = tonumber(call('HGET', SNAPSHOT, 'length:' .. key)) or call('LLEN', key)
  local stop = math.min(from + count, length)
  return from < stop and call('LRANGE', key, from, stop - 1) or {}
end

local function toAppend(key)
  if isSnapshotting() then call('HSETNX', SNAPSHOT, 'length:' .. key, call('LLEN', key)) end
  return key
end

local function toChange(key)
  if isSnapshotting() and call('HEXISTS', SNAPSHOT, key) == 0 then
    call('HSET', SNAPSHOT, key, cmsgpack.pack(contents(key, 0, math.huge)))
  end
  return key
end

-- Holders. Leases go by Redis's clock, in milliseconds.

local renewedAt
local function renew()
  if renewedAt then return renewedAt end
  renewedAt = math.floor(serverMicros() / 1000)
  local ends = digits(renewedAt + lease)
  -- If nobody at all has been heard from, it was Redis that was away. The first
  -- one back gives the others time to return.
  local latest = call('ZRANGE', HOLDERS, -1, -1, 'WITHSCORES')[2]
  if call('ZSCORE', HOLDERS, me) and tonumber(latest) < renewedAt + lease / 2 then
    for _, holder in ipairs(call('ZRANGE', HOLDERS, 0, -1)) do
      call('ZADD', HOLDERS, ends, holder)
    end
  end
  call('ZADD', HOLDERS, ends, me)
  return renewedAt
end

local function isGone(holder)
  if holder == me then return false end
  local time = renew()
  return (tonumber(call('ZSCORE', HOLDERS, holder)) or 0) < time
end

local function dismiss(holder)
  call('ZREM', HOLDERS, holder)
  announce('gone')
end

-- Tasks. woken is the earliest Wake that Claim has not returned.

local function dueKey(holder, queue) return P .. 'due:' .. holder .. ':' .. queue end

-- loadTask takes a task out of its due set, and saveTask puts it back.
local function loadTask(queue, id)
  local state = call('HGET', P .. 'tasks:' .. queue, id) or '|||'
  local holder, entry, due, woken = string.match(state, '^(.-)|(.-)|(.-)|(.-)$')
  if due ~= '' then call('ZREM', dueKey(holder, queue), id) end
  return {queue = queue, id = id, holder = holder, entry = entry, due = timeOf(due), woken = timeOf(woken)}
end

local function saveTask(t)
  toChange(P .. 'tasks:' .. t.queue)
  if t.holder == NOBODY and t.due == NEVER then
    call('HDEL', P .. 'tasks:' .. t.queue, t.id)
    return
  end
  call('HSET', P .. 'tasks:' .. t.queue, t.id, table.concat({t.holder, t.entry, digits(t.due), digits(t.woken)}, '|'))
  if t.due ~= NEVER then
    call('ZADD', dueKey(t.holder, t.queue), digits(t.due), t.id)
    announce(table.concat({'due', t.holder, digits(t.due), t.queue}, ' '))
  end
end

local function wake(t, at) t.due, t.woken = math.min(t.due, at), math.min(t.woken, at) end

local function release(t)
  call('XACK', P .. 'work:' .. t.queue, GROUP, t.entry)
  call('XDEL', P .. 'work:' .. t.queue, t.entry)
  t.holder, t.entry = NOBODY, ''
end

local function handOut(t)
  local work = P .. 'work:' .. t.queue
  renew()
  if t.holder ~= NOBODY then release(t) end
  if call('EXISTS', work) == 0 then call('XGROUP', 'CREATE', work, GROUP, '$', 'MKSTREAM') end
  t.holder, t.entry = me, call('XADD', work, '*', 'task', t.id)
  call('XREADGROUP', 'GROUP', GROUP, me, 'COUNT', 1, 'STREAMS', work, '>')
end

local function heldBy(holder, queue)
  local ids = {}
  for i, entry in ipairs(call('XREADGROUP', 'GROUP', GROUP, holder, 'STREAMS', P .. 'work:' .. queue, '0')[1][2]) do
    ids[i] = entry[2][2]
  end
  return ids
end

-- reclaim makes due whatever is pending for holders that have gone.
local function reclaim(queue)
  local work = P .. 'work:' .. queue
  if call('EXISTS', work) == 0 then return end
  for _, consumer in ipairs(call('XINFO', 'CONSUMERS', work, GROUP)) do
    local holder = consumer[2]
    if isGone(holder) then
      for _, id in ipairs(heldBy(holder, queue)) do
        local t = loadTask(queue, id)
        release(t)
        t.due = math.min(t.due, now)
        saveTask(t)
      end
      call('XGROUP', 'DELCONSUMER', work, GROUP, holder)
      call('HDEL', P .. 'claims:' .. holder, queue)
    end
  end
end

-- changeTask returns the lease that a Take got, which is its entry in the work stream.
local function changeTask(op, queue, id, at)
  local t, taken = loadTask(queue, id), ''
  if op == 'take' then
    if t.holder == NOBODY or isGone(t.holder) then handOut(t) end
    if t.holder == me then taken = t.entry else wake(t, now) end
  elseif op == 'release' and t.holder == me then
    release(t)
    t.due = math.min(at, t.woken)
  else
    wake(t, (op == 'wake' and at == NEVER) and now or at)
  end
  saveTask(t)
  return taken
end

-- Versions follow the clock, so that a failover that loses writes reuses none.
local function nextVersion()
  local version = digits(math.max((tonumber(call('GET', P .. 'version')) or 0) + 1, serverMicros()))
  call('SET', P .. 'version', version)
  return version
end

-- What Go calls.

local api = {}

local function leasesHold()
  -- A Take that was given up for lost must not arrive after the review.
  local doubts = tonumber(arg())
  if doubts >= 0 and doubts < (tonumber(call('GET', P .. 'reviewed:' .. me)) or 0) then return false end
  for _ = 1, arg() do
    local state, held = call('HGET', P .. 'tasks:' .. arg(), arg()) or '', me .. '|' .. arg() .. '|'
    if string.sub(state, 1, #held) ~= held then return false end
  end
  return true
end

local function expectationsHold()
  for _ = 1, arg() do
    local stream, at, entries = arg(), arg(), arg()
    position = position + entries
    if at ~= '-1' and call('LLEN', P .. 'stream:' .. stream) ~= tonumber(at) then return false end
  end
  for _ = 1, arg() do
    local key, version = arg(), arg()
    position = position + 2
    if version ~= '-1' and (call('HGET', P .. 'record:' .. key, 'version') or '0') ~= version then return false end
  end
  return true
end

-- A script is not rolled back, so nothing below the checks may fail. Redis
-- refuses a script for lack of memory only at its first write.
function api.commit()
  local sync = arg() == '1'
  if not leasesHold() then return false end
  local start = position
  if not expectationsHold() then return false end
  position = start
  -- Waiting for the disk means nothing unless this connection has written.
  local version = sync and nextVersion()
  for _ = 1, arg() do
    local stream, _, entries = arg(), arg(), tonumber(arg())
    for _ = 1, entries do call('RPUSH', toAppend(P .. 'stream:' .. stream), arg()) end
    if entries > 0 then announce('appended ' .. stream) end
  end
  for _ = 1, arg() do
    local key, _, delete, value = arg(), arg(), arg() == '1', arg()
    if delete then
      call('DEL', toChange(P .. 'record:' .. key))
      call('ZREM', P .. 'records', key)
    else
      version = version or nextVersion()
      call('HSET', toChange(P .. 'record:' .. key), 'version', version, 'value', value)
      call('ZADD', P .. 'records', 0, key)
    end
  end
  for _ = 1, arg() do call('HINCRBY', toChange(P .. 'counters:' .. arg()), arg(), arg()) end
  local taken = {}
  for i = 1, arg() do taken[i] = changeTask(arg(), arg(), arg(), timeOf(arg())) end
  for _ = 1, arg() do call('UNLINK', toChange(P .. arg())) end
  return taken
end

local function nextDue(holder, queue, after)
  return timeOf(call('ZRANGEBYSCORE', dueKey(holder, queue), after, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)[2])
end

-- claim returns when to claim next, and then the ids.
function api.claim()
  local queue, limit, number, isRetry = arg(), tonumber(arg()), tonumber(arg()), arg() == '1'
  local claims, reply = P .. 'claims:' .. me, {digits(now)}
  local last = call('HGET', claims, queue)
  last = last and cmsgpack.unpack(last)
  if last and number <= last[1] then
    for i = 2, #last[2] do
      local state = call('HGET', P .. 'tasks:' .. queue, last[2][i]) or ''
      if string.sub(state, 1, #me) == me then table.insert(reply, last[2][i]) end
    end
    return reply
  end

  reclaim(queue)
  for _, from in ipairs({{me, -1}, {NOBODY, limit}}) do
    for _, id in ipairs(call('ZRANGEBYSCORE', dueKey(from[1], queue), '-inf', digits(now), 'LIMIT', 0, digits(from[2]))) do
      local t = loadTask(queue, id)
      if t.holder ~= me then handOut(t) end
      t.due, t.woken = NEVER, NEVER
      saveTask(t)
      table.insert(reply, id)
    end
  end
  -- Even an empty retry is noted, as the request that it replaces may yet arrive.
  if #reply > 1 or isRetry then call('HSET', claims, queue, cmsgpack.pack({number, reply})) end
  -- What is left over is worth another Claim, except to a caller with no room.
  local after = limit == 0 and '(' .. digits(now) or '-inf'
  reply[1] = digits(math.min(nextDue(me, queue, '-inf'), nextDue(NOBODY, queue, after)))
  return reply
end

function api.beat()
  -- Starting with a removal keeps leases alive when Redis is out of memory.
  call('ZREM', HOLDERS, NOBODY)
  for _, holder in ipairs(call('ZRANGEBYSCORE', HOLDERS, '-inf', '(' .. digits(renew()))) do
    dismiss(holder)
  end
  return 1
end

function api.dismiss()
  dismiss(arg())
  return 1
end

function api.alone()
  return call('ZCOUNT', HOLDERS, digits(renew()), '+inf') == 1 and 1 or 0
end

function api.review()
  call('SET', P .. 'reviewed:' .. me, arg(), 'EX', 3600)
  for queue in arg do
    for _, id in ipairs(call('EXISTS', P .. 'work:' .. queue) == 1 and heldBy(me, queue) or {}) do
      changeTask('wake', queue, id, now)
    end
  end
  return 1
end

function api.beginSnapshot()
  local reader = call('HGET', SNAPSHOT, 'reader')
  if reader and not isGone(reader) then return 0 end
  call('UNLINK', SNAPSHOT)
  call('HSET', SNAPSHOT, 'reader', me)
  return call('PEXPIRE', SNAPSHOT, SNAPSHOT_LIFE)
end

-- readSnapshot returns a hash as it was, or a page of a stream.
function api.readSnapshot()
  local key, from = arg(), tonumber(arg())
  if call('HGET', SNAPSHOT, 'reader') ~= me then return redis.error_reply('the snapshot has lapsed') end
  if call('PTTL', SNAPSHOT) < SNAPSHOT_LIFE * 0.9 then call('PEXPIRE', SNAPSHOT, SNAPSHOT_LIFE) end
  local saved = call('HGET', SNAPSHOT, key)
  if not saved then return contents(key, from, PAGE) end
  saved = cmsgpack.unpack(saved)
  return isStream(key) and {unpack(saved, from + 1, math.min(from + PAGE, #saved))} or saved
end

function api.endSnapshot()
  return call('HGET', SNAPSHOT, 'reader') == me and call('UNLINK', SNAPSHOT) or 0
end

function api.read()
  local key, from, limit = P .. 'stream:' .. arg(), tonumber(arg()), tonumber(arg())
  local length = call('LLEN', key)
  if from < 0 then from = math.max(length + from, 0) end
  local stop = limit > 0 and math.min(from + limit, length) or length
  return {length, from < stop and call('LRANGE', key, from, stop - 1) or {}}
end

function api.range()
  local reply = {}
  for i, key in ipairs(call(arg(), P .. 'records', arg(), arg(), 'LIMIT', 0, arg())) do
    local fields = call('HMGET', P .. 'record:' .. key, 'version', 'value')
    reply[3 * i - 2], reply[3 * i - 1], reply[3 * i] = key, fields[1], fields[2]
  end
  return reply
end

return api[ARGV[1]]()
