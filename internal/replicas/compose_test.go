package replicas

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tutti/tutti/internal/rig"
	"github.com/tutti/tutti/internal/store/redis/redistest"
)

type service struct {
	Command     []string
	Environment map[string]string
	Ports       []any
	Healthcheck struct{ Test []string }
}

// With no Docker engine, the services run as plain processes on ports of their own.
func TestTheComposeFilesServicesWorkTogether(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("docker-compose"); err != nil {
		t.Skip("docker-compose is not on PATH")
	}
	c := &cluster{Rig: rig.New(t, rig.Obedient)}
	c.Write(".env", "REDIS_PASSWORD=0123456789abcdef\nTEAM_DIR="+c.Dir)
	config := exec.Command("docker-compose", "--file", "../../docker-compose.yml", "--project-directory", c.Dir, "config", "--format", "json")
	config.Stderr = os.Stderr
	output, err := config.Output()
	c.Must(err)
	var file struct{ Services map[string]service }
	c.Must(json.Unmarshal(output, &file))

	redis := file.Services["redis"]
	equal(t, len(redis.Ports), 0)
	settings := []string{"appendonly no", "appendfsync everysec"} // Redis's own defaults
	for pair := range slices.Chunk(redis.Command[1:], 2) {
		settings = append(settings, strings.TrimPrefix(strings.Join(pair, " "), "--"))
	}
	server := redistest.Start(t, settings...)
	check := exec.Command("sh", "-c", strings.Replace(redis.Healthcheck.Test[1], "redis-cli", fmt.Sprint("redis-cli -p ", server.Port), 1))
	check.Env = append(os.Environ(), "REDISCLI_AUTH="+redis.Environment["REDISCLI_AUTH"])
	c.Must(check.Run())

	c.Configure(deploy + "listen: ${TUTTI_LISTEN:-127.0.0.1:18800}\nstore: ${TUTTI_STORE:-.tutti}")
	here := strings.NewReplacer("redis:6379", server.Addr, "0.0.0.0:18800", "127.0.0.1:0")
	var all []replica
	for _, name := range []string{"tutti-1", "tutti-2"} {
		s := file.Services[name]
		var env []string
		for key, value := range s.Environment {
			env = append(env, key+"="+here.Replace(value))
		}
		r := c.serve(name, env...)
		holds(t, r.get(strings.TrimPrefix(s.Healthcheck.Test[len(s.Healthcheck.Test)-1], "http://127.0.0.1:18800")), `"ready":true`)
		all = append(all, r)
	}
	id := all[0].ask(callDeploy("v1"))
	all[1].approve(id)
	equal(t, all[0].ended(id).Output, "ops got: v1 is out")
}
