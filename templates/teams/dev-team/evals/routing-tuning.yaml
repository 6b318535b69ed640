# Does each message get the right plan? Run it with: tutti eval evals/routing-tuning.yaml
# Change prompts against this half.
labels: model-labelled
plan_only: true
cases:
  # Small talk, and messages that say too little
  - message: "hello"
    expect: {strategy: reply}
  - message: "thanks, that's all for today"
    expect: {strategy: reply}
  - message: "it's broken"
    expect: {strategy: reply}

  # Questions about the code
  - message: "where do we validate the session cookie?"
    expect: {agents: tech-lead}
  - message: "should we split the billing module into its own service? pros/cons"
    expect: {agents: tech-lead}
  - message: "¿qué parte del código se encarga de enviar los correos?"
    expect: {agents: tech-lead}

  # Changes
  - message: "add a created_at index to the orders table"
    expect: {agents: backend-dev, or: {pipeline: fix}}
  - message: "need a script that purges expired tokens from redis"
    expect: {agents: backend-dev, or: {pipeline: fix}}
  - message: "the navbar overlaps the search box on mobile"
    expect: {agents: frontend-dev}
  - message: "screen readers skip the checkout buton"
    expect: {agents: frontend-dev}
  - message: "the date parser drops the last line. keep at it until the tests are green"
    expect: {pipeline: fix}

  # Tests and reviews
  - message: "run the tests"
    expect: {agents: qa-tester}
  - message: "review my uncommitted changes"
    expect: {pipeline: review, or: {agents: qa-tester}}

  # Writing
  - message: "release notes for v2.4"
    expect: {agents: writer}
  - message: "tl;dr of this month's commits for the sales folks"
    expect: {agents: writer}

  # Several asks in one
  - message: "fix the footer's contrast, and separately write the changelog for 1.9"
    expect: {strategy: parallel, agents: [frontend-dev, writer]}
  - message: "add a /health endpoint, then document it"
    expect: {strategy: [sequential, pipeline], agents: [backend-dev, writer]}

  # Repeated work
  - message: "every friday at 4pm sum up the week's commits"
    expect: {strategy: schedule}

  # Follow-ups
  - history: {user: "release notes for 3.0", team: "3.0 adds single sign-on, drops support for Node 18 and makes exports twice as fast."}
    message: "shorter"
    expect: {agents: writer}
  - history: {user: "why is /search slow?", team: "The query scans the whole products table. Shall I have an index added in a migration?"}
    message: "yes do it"
    expect: {agents: backend-dev, or: {pipeline: fix}}
  - history: {user: "run the tests", team: "All 212 tests pass."}
    message: "great, thx"
    expect: {strategy: reply}
