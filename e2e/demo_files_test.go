//go:build e2e && linux

package e2e

// demoFiles are the projects as the sample's first session finds them.
var demoFiles = map[string]string{
	"ledger/README.md": "# ledger\n\nSplits shared bills between friends.\n",
	"ledger/ledger.py": `"""Split shared bills. All amounts are whole cents."""


def split(total, people):
    """Return what each person owes."""
    share = round(total / len(people))
    return {person: share for person in people}


def balances(bills):
    """Return what each person is owed (positive) or owes (negative)."""
    owed = {}
    for payer, total, people in bills:
        owed[payer] = owed.get(payer, 0) + total
        for person, share in split(total, people).items():
            owed[person] = owed.get(person, 0) - share
    return owed
`,
	"status-page/checks.csv": `day,service,checks,failures,slowest_ms
mon,api,1440,0,212
mon,web,1440,2,840
mon,search,1440,1,1310
tue,api,1440,0,198
tue,web,1440,0,505
tue,search,1440,19,4870
`,
	"status-page/monitor.ini": "[monitor]\ninterval_seconds = 60\ntimeout_ms = 5000\nretries = 0\n\n[alerts]\nchannel = ops\n",
	"status-page/uptime.py": `import csv
import sys

for row in csv.DictReader(open("checks.csv")):
    if row["day"] == sys.argv[1]:
        uptime = 100 - 100 * int(row["failures"]) / int(row["checks"])
        print(f"{row['service']:8} {uptime:6.2f}%  slowest {row['slowest_ms']} ms")
`,
	"garden-blog/style.css":         "body {\n  max-width: 40rem;\n  margin: auto;\n  color: #222;\n  background: #fffdf7;\n}\n\na {\n  color: #2f6b3a;\n}\n",
	"garden-blog/posts/garlic.md":   "# Planting garlic\n\nPlant cloves in October, 5 cm deep and 15 cm apart.\n",
	"garden-blog/posts/tomatoes.md": "# Tomatoes from seed\n\nSow indoors in March. Move them out after the last frost.\n",
	"garden-blog/posts/compost.md":  "# A compost heap\n\nTwo parts brown to one part green. Turn it every month.\n",
}

const splitTests = `import unittest

from ledger import balances, split


class SplitTest(unittest.TestCase):
    def test_even(self):
        self.assertEqual(split(900, ["a", "b", "c"]), {"a": 300, "b": 300, "c": 300})

    def test_shares_add_up(self):
        self.assertEqual(sum(split(1000, ["a", "b", "c"]).values()), 1000)

    def test_books_balance(self):
        bills = [("a", 1000, ["a", "b", "c"]), ("b", 2500, ["a", "b", "c"])]
        self.assertEqual(sum(balances(bills).values()), 0)
`

const settleModule = `"""Turn balances into a short list of payments."""


def settle(owed):
    """Return (payer, payee, cents) for each payment that clears the books."""
    owed = dict(owed)
    payments = []
    while any(owed.values()):
        payer = min(owed, key=owed.get)
        payee = max(owed, key=owed.get)
        cents = min(-owed[payer], owed[payee])
        owed[payer] += cents
        owed[payee] -= cents
        payments.append((payer, payee, cents))
    return payments
`

const alertScript = `#!/bin/sh
# Posts one line to the alerts channel. The token comes from the environment.
set -eu
: "${SLACK_BOT_TOKEN:?set SLACK_BOT_TOKEN first}"
curl --fail --silent --oauth2-bearer "$SLACK_BOT_TOKEN" \
  --data-urlencode "channel=ops" --data-urlencode "text=$1" \
  https://chat.example.org/api/chat.postMessage
`
