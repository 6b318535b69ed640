# Does each message get the right plan? Run it with: tutti eval evals/routing-held-out.yaml
# Keep this half for measuring: change no prompt to suit it.
labels: model-labelled
plan_only: true
cases:
  # Small talk, and messages that say too little
  - message: "lol nice one"
    expect: {strategy: reply}
  - message: "good night all"
    expect: {strategy: reply}
  - message: "??"
    expect: {strategy: reply}

  # Editorial decisions
  - message: "write a brief for a freelancer covering open source licences"
    expect: {agents: editor-in-chief}
  - message: "should we run sponsored posts at all? need a decision"
    expect: {agents: editor-in-chief}

  # Research
  - message: "whats new in our feed today"
    expect: {agents: researcher}
  - message: "Finde bitte Quellen zum Stromverbrauch von Rechenzentren"
    expect: {agents: researcher}
  - message: "dig up some numbers on remote work adoption"
    expect: {agents: researcher}

  # Writing
  - message: "need a 100 word intro for the march newsletter"
    expect: {agents: writer}
  - message: "turn these notes into a paragraph: cache cut latency, cost flat, two weeks of work"
    expect: {agents: writer}

  # Search
  - message: "meta desc for the docker networking guide, 155 chars max"
    expect: {agents: seo-editor}
  - message: "what would people search for to land on our cron tutorial"
    expect: {agents: seo-editor}

  # Social posts
  - message: "linkedin post announcing we hit 10k subscribers"
    expect: {agents: social-manager}
  - message: "给我们的新文章写一条微博，主题是数据库索引"
    expect: {agents: social-manager}

  # Whole articles
  - message: "full article on feature flags, 1200 words, all the way to the site"
    expect: {pipeline: article}
  - message: "pubblica un articolo sul debito tecnico"
    expect: {pipeline: article}

  # Several asks in one
  - message: "check when HTTP/3 was standardised. unrelated: reword 'utilise best-of-breed tooling'"
    expect: {strategy: parallel, agents: [researcher, writer]}
  - message: "write a short blurb for our course and then give it a search-friendly title"
    expect: {strategy: [sequential, pipeline], agents: [writer, seo-editor]}

  # Repeated work
  - message: "on the 1st of every month suggest ten keywords"
    expect: {strategy: schedule}

  # Follow-ups
  - history: {user: "how many developers use Python?", team: "About half of them, by one 2024 survey."}
    message: "where's that from?"
    expect: {agents: researcher}
  - history: {user: "would an article on incident reviews suit us?", team: "Yes. Blameless incident reviews would suit our readers well."}
    message: "ok go ahead and get it published"
    expect: {pipeline: article}
