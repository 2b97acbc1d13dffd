package edits

import "testing"

func TestEffectOf(t *testing.T) {
	for command, want := range map[string][2]bool{ // may write anything; plainly writes /p/src/a.txt
		"cat src/a.txt | grep x 2>/dev/null": {false, false},
		"cd src && git status":               {false, false},
		"sed -i s/a/b/ src/a.txt":            {true, true},
		"echo x >> a.txt":                    {true, true},
		"bash -c 'rm src/*.txt'":             {true, true},
		"rm -r ./src/":                       {true, true},
		"cp src/a.txt b.txt":                 {true, false},
		"rm build/*; cp x /p":                {true, false},
		"rm $DIR/src/a.txt":                  {true, true},
		"mkdir out":                          {true, false},
		"git checkout .":                     {true, false},
		"python3 -c 'print(1)'":              {true, false},
		"unheard-of":                         {true, false},
		"echo 'open":                         {true, false},
	} {
		if e := EffectOf(command); [2]bool{e.May, e.Writes("/p/src/a.txt")} != want {
			t.Errorf("%s: got %+v, want %v", command, e, want)
		}
	}
}
