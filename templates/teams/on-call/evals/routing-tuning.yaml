# Does each message get the right plan? Run it with: tutti eval evals/routing-tuning.yaml
# Change prompts against this half.
labels: model-labelled
plan_only: true
cases:
  # Small talk, and messages that say too little
  - message: "hey"
    expect: {strategy: reply}
  - message: "buenas noches equipo"
    expect: {strategy: reply}
  - message: "do it"
    expect: {strategy: reply}

  # Decisions and updates
  - message: "draft a status update for customers: logins were down 02:10-02:40, now fixed"
    expect: {agents: commander}
  - message: "2% of uploads fail and there's a workaround. sev2 or sev3?"
    expect: {agents: commander}

  # The cluster
  - message: "any pods crashlooping?"
    expect: {agents: cluster}
  - message: "what got deployed in the last hour"
    expect: {agents: cluster}
  - message: "zeig mir die letzten Events im Namespace"
    expect: {agents: cluster}

  # Metrics
  - message: "p99 on the api?"
    expect: {agents: metrics}
  - message: "how close is the db connection pool to saturation"
    expect: {agents: metrics}
  - message: "run sum(rate(http_requests_total[5m]))"
    expect: {agents: metrics}

  # Changes
  - message: "restart checkout"
    expect: {agents: responder}
  - message: "rollbak the api deployment NOW"
    expect: {agents: responder}
  - message: "bounce the workers"
    expect: {agents: responder}

  # Incidents
  - message: "checkout is throwing 500s and customers are complaining, no idea why"
    expect: {pipeline: incident}
  - message: "site down??? nothing loads"
    expect: {pipeline: incident}

  # Several asks in one
  - message: "list the failing pods and give me the error rate"
    expect: {strategy: parallel, agents: [cluster, metrics]}
  - message: "restart the api, then check whether latency came down"
    expect: {strategy: [sequential, pipeline], agents: [responder, metrics]}

  # Repeated work
  - message: "check for restarting pods every hour"
    expect: {strategy: schedule}

  # Follow-ups
  - history: {user: "what changed on cart?", team: "Revision 14 went out ten minutes ago and its pods crash. Shall I roll cart back?"}
    message: "yes"
    expect: {agents: responder}
  - history: {user: "logs of mailer-0", team: "The last line says: connection refused to smtp:25."}
    message: "show me more lines"
    expect: {agents: cluster}
