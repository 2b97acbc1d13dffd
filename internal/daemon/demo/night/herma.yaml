prices:
  atlas-large: {input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3}
  atlas-mini: {input: 0.8, output: 4, cacheRead: 0.08, cacheWrite: 0.8}
  forge-coder: {input: 1.25, output: 10, cacheRead: 0.125, cacheWrite: 1.25}
limits:
  day: {usd: 3}
  month: {usd: 40}
  repeats: 8
backup:
  every: 1m
