# Does each message get the right plan? Run it with: tutti eval evals/routing-tuning.yaml
# Change prompts against this half.
labels: model-labelled
plan_only: true
cases:
  # Small talk, and messages that say too little
  - message: "hi there"
    expect: {strategy: reply}
  - message: "merci beaucoup, à demain"
    expect: {strategy: reply}
  - message: "make it better"
    expect: {strategy: reply}

  # Editorial decisions
  - message: "is a piece on quantum computing right for our readers?"
    expect: {agents: editor-in-chief}
  - message: "we have room for one story this week: passkeys or postgres 18. which?"
    expect: {agents: editor-in-chief}

  # Research
  - message: "is it true that 70% of outages come from config changes? source?"
    expect: {agents: researcher}
  - message: "when was SQLite first relased and by who"
    expect: {agents: researcher}
  - message: "fact check: Rust has been in the Linux kernel since 2022"
    expect: {agents: researcher}

  # Writing
  - message: "rewrite in plain english: We leverage synergies to operationalise learnings"
    expect: {agents: writer}
  - message: "reescribe esto más claro: la implementación de la solución fue efectuada ayer"
    expect: {agents: writer}

  # Search
  - message: "keywords for our post on zero-downtime migrations"
    expect: {agents: seo-editor}
  - message: "nobody finds the TLS article on google. better title?"
    expect: {agents: seo-editor}

  # Social posts
  - message: "tweet about our new backup guide"
    expect: {agents: social-manager}
  - message: "3 mastodon toots for tomorows webinar"
    expect: {agents: social-manager}

  # Whole articles
  - message: "research, write and publish an article on why backups fail"
    expect: {pipeline: article}
  - message: "lets get a piece about DNS caching out on the site"
    expect: {pipeline: article}

  # Several asks in one
  - message: "keywords for the git rebase post + a tweet for the podcast launch"
    expect: {strategy: parallel, agents: [seo-editor, social-manager]}
  - message: "find the latest figures on ransomware, then make a linkedin post from them"
    expect: {strategy: [sequential, pipeline], agents: [researcher, social-manager]}

  # Repeated work
  - message: "send me the top news each weekday at 8"
    expect: {strategy: schedule}

  # Follow-ups
  - history: {user: "tweet for the launch", team: "🚀 Our game-changing guide to logging is HERE!"}
    message: "less hype, no emoji"
    expect: {agents: social-manager}
  - history: {user: "a search-friendly title for the regex guide", team: "Regex explained: a practical guide with examples"}
    message: "3 more"
    expect: {agents: seo-editor}
