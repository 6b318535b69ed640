# Does each message get the right plan? Run it with: tutti eval evals/routing-held-out.yaml
# Keep this half for measuring: change no prompt to suit it.
labels: model-labelled
plan_only: true
cases:
  # Small talk, and messages that say too little
  - message: "thx, going back to bed"
    expect: {strategy: reply}
  - message: "phew 😅"
    expect: {strategy: reply}
  - message: "that one"
    expect: {strategy: reply}

  # Decisions and updates
  - message: "start a postmortem outline for last night's dns outage"
    expect: {agents: commander}
  - message: "is it worth waking the db team for a disk at 80%? your call"
    expect: {agents: commander}

  # The cluster
  - message: "logs for payments-7d9f pls"
    expect: {agents: cluster}
  - message: "why is the wroker pod stuck in Pending"
    expect: {agents: cluster}
  - message: "which revision is checkout on"
    expect: {agents: cluster}

  # Metrics
  - message: "5xx rate now vs yesterday"
    expect: {agents: metrics}
  - message: "quelle est la latence du service de recherche ?"
    expect: {agents: metrics}
  - message: "is trafic higher than usual rn"
    expect: {agents: metrics}

  # Changes
  - message: "scale web to 8"
    expect: {agents: responder}
  - message: "перезапусти деплоймент auth"
    expect: {agents: responder}
  - message: "bring search back down to 2 replicas, the spike is over"
    expect: {agents: responder}

  # Incidents
  - message: "[FIRING] HighErrorRate service=payments severity=critical"
    expect: {pipeline: incident}
  - message: "o login parou de funcionar para todo mundo, investiguem"
    expect: {pipeline: incident}

  # Several asks in one
  - message: "scale queue to 6. also what's the latency on search"
    expect: {strategy: parallel, agents: [responder, metrics]}
  - message: "pull the gateway's logs and then write a status update from them"
    expect: {strategy: [sequential, pipeline], agents: [cluster, commander]}

  # Repeated work
  - message: "daily at 9 Berlin time post yesterday's error rate"
    expect: {strategy: schedule}

  # Follow-ups
  - history: {user: "error rate on auth?", team: "It is 4.1% over the last five minutes."}
    message: "and an hour ago?"
    expect: {agents: metrics}
  - history: {user: "scale web to 6", team: "web now has 6 replicas."}
    message: "make it 10"
    expect: {agents: responder}
