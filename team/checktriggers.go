package team

import (
	"encoding/base64"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tutti/tutti/team/plan"
)

var (
	routePath = regexp.MustCompile(`^(/[\w.~-]+)+$`)
	// ownPaths are served by Tutti itself, with all below them.
	ownPaths = []string{"/v1", "/console", "/healthz", "/readyz", "/metrics", "/slack/events", "/telegram/webhook"}

	deliveryNames = []string{"body", "headers"}
	jobNames      = []string{"now", "last"}
	lastFields    = []string{"output", "time"}
)

func (l *loader) checkWebhooks() {
	paths := map[string]bool{}
	for i := range l.team.Webhooks {
		hook, at := &l.team.Webhooks[i], place("webhooks").item(i)
		own := func(prefix string) bool { return strings.HasPrefix(hook.Path+"/", prefix+"/") }
		switch {
		case !routePath.MatchString(hook.Path) || path.Clean(hook.Path) != hook.Path:
			l.fault(at.key("path"), "must be a path such as /trigger/deploy, of letters, digits, _, - and ., with no / at its end")
		case slices.ContainsFunc(ownPaths, own):
			l.fault(at.key("path"), "Tutti serves this path itself (%s)", listed(ownPaths))
		case paths[hook.Path]:
			l.fault(at.key("path"), "two routes have this path")
		}
		paths[hook.Path] = true
		l.checkSigning(hook, at)
		l.checkMapping(hook, at)
		l.checkTriggerRoles(hook.Roles, at)
		hook.Notify = l.notify(at.key("notify"), hook.Notify)
	}
}

func (l *loader) checkSigning(hook *Webhook, at place) {
	if hook.Verify == "standard" {
		l.checkStandardSecret(hook.Secret, at.key("secret"))
	}
	if hook.Callback != nil {
		l.checkStandardSecret(hook.Callback.Secret, at.key("callback.secret"))
	}
	gh := hook.GitHub
	if gh == nil {
		return
	}
	if hook.Verify != "github" && hook.Verify != "" {
		l.fault(at.key("github"), "goes only with verify: github")
	}
	l.exactlyOne(at.key("github"), map[string]bool{"repo": gh.Repo != "", "org": gh.Org != ""})
	if owner, name, _ := strings.Cut(gh.Repo, "/"); gh.Repo != "" && (owner == "" || name == "" || strings.Contains(name, "/")) {
		l.fault(at.key("github.repo"), "must be owner/name")
	}
	if !digits.MatchString(gh.HookID) {
		l.fault(at.key("github.hook_id"), "must be the number at the end of the hook's settings URL")
	}
}

func (l *loader) checkStandardSecret(secret Secret, at place) {
	if key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(string(secret), "whsec_")); err != nil || len(key) == 0 {
		l.fault(at, "a Standard Webhooks secret is whsec_ and then base64, as from: openssl rand -base64 32")
	}
}

func (l *loader) checkMapping(hook *Webhook, at place) {
	expression := func(source string, at place) {
		for _, ref := range l.reads(source, at) {
			if !slices.Contains(deliveryNames, ref[0]) {
				l.fault(at, `%s; this is an expression, so fixed text needs quotes of its own: '"text"'`, notAmong("name", ref[0], deliveryNames))
			}
		}
	}
	if hook.When != "" {
		expression(hook.When, at.key("when"))
	}
	if hook.Requester != "" {
		expression(hook.Requester, at.key("requester"))
	}
	for name, source := range inOrder(hook.Vars) {
		expression(source, at.key("vars").key(name))
	}
	l.exactlyOne(at, map[string]bool{"pipeline": hook.Pipeline != "", "message": hook.Message != ""})
	if hook.Pipeline != "" {
		if p := l.planNamed(hook.Pipeline, at.key("pipeline")); p != nil {
			l.checkArgumentNames(keys(hook.Vars), p.Inputs, at.key("vars"))
		}
	}
	for _, ref := range plan.Placeholders(hook.Message) {
		if _, ok := hook.Vars[ref[0]]; !ok {
			l.fault(at.key("message"), "%s; a message reads only what vars defines", notAmong("variable", ref[0], keys(hook.Vars)))
		}
	}
}

func (l *loader) checkTriggerRoles(roles []string, at place) {
	for i, role := range roles {
		l.checkRole(at.key("roles").item(i), role)
	}
}

func (l *loader) checkJobs() {
	t := l.team
	t.jobPlans = map[string]*plan.Plan{}
	for name, job := range inOrder(t.Cron) {
		at := place("cron").key(name)
		l.checkName(at, name)
		l.schedule(job.Schedule, job.Timezone, at)
		l.checkTriggerRoles(job.Roles, at)
		job.Notify = l.notify(at.key("notify"), job.Notify)
		if compiled := l.compileJob(name, &job, at); compiled != nil {
			t.jobPlans[name] = compiled
		}
		t.Cron[name] = job
	}
}

func (l *loader) compileJob(name string, job *Job, at place) (compiled *plan.Plan) {
	l.exactlyOne(at, map[string]bool{"steps": job.Steps != nil, "pipeline": job.Pipeline != "", "message": job.Message != ""})
	if job.Vars != nil && job.Pipeline == "" {
		l.fault(at.key("vars"), "goes only with pipeline")
	}
	for key, value := range map[string]any{"message": job.Message, "vars": job.Vars} {
		for _, ref := range plan.Placeholders(value) {
			l.checkJobRef(ref, at.key(key))
		}
	}
	switch {
	case job.Steps != nil:
		if compiled = l.compilePipeline(name, Pipeline{Steps: job.Steps}, at, jobNames...); compiled != nil {
			job.Steps = compiled.Steps
		}
	case job.Pipeline != "":
		if compiled = l.planNamed(job.Pipeline, at.key("pipeline")); compiled != nil {
			l.checkArguments(job.Vars, compiled.Inputs, at.key("vars"))
		}
	}
	return compiled
}

func (l *loader) checkJobRef(ref plan.Ref, at place) {
	if !slices.Contains(jobNames, ref[0]) {
		l.fault(at, "%s", notAmong("name", ref[0], jobNames))
	} else if ref[0] == "last" && len(ref) > 1 && !slices.Contains(lastFields, ref[1]) {
		l.fault(at, "%s", notAmong("field of last", ref[1], lastFields))
	}
}
