package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/tutti/tutti/internal/store"
)

const (
	format = 1

	syncTimeout = 5 * time.Second
	ioTimeout   = syncTimeout + 2*time.Second
	// poolSize lets every run wait for the disk at once without starving the heartbeat.
	poolSize = 512
	// noRetries matters: after a lost reply, a retry would apply a batch twice.
	noRetries = -1
)

// quiet keeps go-redis from printing, in its own format, errors that it also returns.
var quiet = sync.OnceFunc(logging.Disable)

func connect(address string) (client *goredis.Client, sentinel bool, err error) {
	quiet()
	// The parsers' own errors quote the URL, password and all.
	errURL := errors.New("the store's URL must look like redis://:password@host:6379/0, " +
		"with punctuation in the password percent-encoded and only options that go-redis knows")
	u, err := url.Parse(address)
	if err != nil || u.Fragment != "" || u.Scheme != "unix" && u.Hostname() == "" {
		return nil, false, errURL
	}
	if !u.Query().Has("master_name") {
		o, err := goredis.ParseURL(address)
		if err != nil {
			return nil, false, errURL
		}
		o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled = noRetries, 1, true
		o.ReadTimeout, o.PoolSize = cmp.Or(o.ReadTimeout, ioTimeout), cmp.Or(o.PoolSize, poolSize)
		o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
		return goredis.NewClient(o), false, nil
	}
	o, err := goredis.ParseFailoverURL(address)
	if err != nil || o.RouteByLatency || o.RouteRandomly || o.ReplicaOnly {
		return nil, false, errURL
	}
	o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled = noRetries, 1, true
	o.ReadTimeout, o.PoolSize = cmp.Or(o.ReadTimeout, ioTimeout), cmp.Or(o.PoolSize, poolSize)
	return goredis.NewFailoverClient(o), true, nil
}

// durability is what a Sync batch has to wait for.
type durability struct {
	disk    bool // false when the server syncs before every reply and cannot be asked
	replica bool
}

// inspect refuses a server that could lose what it has acknowledged.
func inspect(ctx context.Context, client *goredis.Client, sentinel bool) (durability, error) {
	info, err := describe(ctx, client)
	if err != nil {
		return durability{}, err
	}
	// Hosted servers often forbid CONFIG, so it is only relied on where there is no other way.
	config := client.ConfigGet(ctx, "*appendfsync*").Val()
	var major, minor int
	version := info.Item("Server", "redis_version")
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor)
	d := durability{disk: major > 7 || major == 7 && minor >= 2, replica: sentinel}

	faults := forgetful(info)
	demand := func(ok bool, fault string) {
		if !ok {
			faults = append(faults, fault)
		}
	}
	demand(major >= 7, fmt.Sprintf("it is version %s: use 7.0 or later", version))
	demand(info.Item("Cluster", "cluster_enabled") != "1", `it is a cluster: set "cluster-enabled no"`)
	demand(config["appendfsync"] == "always" || d.disk && config["appendfsync"] != "no",
		`it cannot confirm that a write is on disk: set "appendfsync always"`)
	demand(config["no-appendfsync-on-rewrite"] != "yes", `it stops syncing at times: set "no-appendfsync-on-rewrite no"`)
	if faults != nil {
		return d, errors.New(strings.Join(faults, "; "))
	}
	return d, nil
}

// describe asks for INFO. A server that is loading says that it keeps no file.
func describe(ctx context.Context, client *goredis.Client, sections ...string) (*goredis.InfoCmd, error) {
	info := client.InfoMap(ctx, sections...)
	if info.Err() == nil && info.Item("Persistence", "loading") == "1" {
		return nil, errors.New("it is still loading its data; try again in a moment")
	}
	return info, info.Err()
}

// forgetful names the settings under which Redis drops data.
func forgetful(info *goredis.InfoCmd) (faults []string) {
	if info.Item("Memory", "maxmemory_policy") != "noeviction" {
		faults = append(faults, `it may evict keys: set "maxmemory-policy noeviction"`)
	}
	if info.Item("Persistence", "aof_enabled") != "1" {
		faults = append(faults, `it keeps no append-only file: set "appendonly yes"`)
	}
	return faults
}

func checkFormat(ctx context.Context, client *goredis.Client) error {
	found, err := client.Get(ctx, prefix+"format").Int()
	if errors.Is(err, goredis.Nil) {
		return client.SetNX(ctx, prefix+"format", format, 0).Err()
	}
	if err == nil && found > format {
		return fmt.Errorf("it has format %d, and this version of Tutti reads formats up to %d; upgrade Tutti", found, format)
	}
	return err
}

// checkRoom leaves the last tenth of Redis's memory to work that has begun. It also
// catches a server that has been set, or has failed over, to one that drops data.
func (s *Store) checkRoom(ctx context.Context) error {
	info, err := describe(ctx, s.client, "memory", "persistence")
	if err != nil {
		return err
	}
	used, _ := strconv.ParseInt(info.Item("Memory", "used_memory"), 10, 64)
	limit, _ := strconv.ParseInt(info.Item("Memory", "maxmemory"), 10, 64)
	var full error
	if limit > 0 && used > limit/10*9 {
		full = fmt.Errorf("%w: Redis uses %d MB and its maxmemory is %d MB", store.ErrFull, used>>20, limit>>20)
	} else if faults := forgetful(info); faults != nil {
		full = fmt.Errorf("store: Redis: %s", strings.Join(faults, "; "))
	}
	s.full.Store(&full)
	return nil
}
