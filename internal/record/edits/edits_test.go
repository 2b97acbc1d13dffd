package edits

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"herma/internal/base/jsonobj"
	"herma/internal/hermes/hermestest"
)

type fields = hermestest.Fields

// agent plays Hermes's tools in /p. Releases before 0.16 know no directory and resolve no path.
type agent struct {
	*Tracker
	old bool
}

func newAgent(schema int) *agent {
	a := &agent{New(schema), schema < 14}
	if !a.old {
		a.Enter("/p", []string{"parent"})
	}
	return a
}

func (a *agent) call(tool string, args fields, results ...fields) []Edit {
	result := fields{}
	if path, ok := args["path"].(string); ok && !a.old && tool != "read_file" {
		result["resolved_path"] = join("/p", path)
	}
	for _, more := range results {
		for name, value := range more {
			result[name] = value
		}
	}
	parse := func(f fields) jsonobj.Object { return jsonobj.Parse([]byte(hermestest.JSON(f))) }
	return a.Result(tool, parse(args), parse(result), result["error"] != nil)
}

func (a *agent) write(path, content string, more ...fields) []Edit {
	return a.call(
		"write_file",
		fields{"path": path, "content": content},
		append([]fields{{"bytes_written": len(content)}}, more...)...)
}

func (a *agent) read(path, content string, more ...fields) {
	lines := strings.Split(strings.TrimPrefix(content, bom), "\n")
	for i := range lines {
		lines[i] = fmt.Sprint(i+1, "|", lines[i])
		if a.old {
			lines[i] = "     " + lines[i]
		}
	}
	a.call(
		"read_file",
		fields{"path": path},
		append(
			[]fields{{"content": strings.Join(lines, "\n"), "file_size": len(content), "total_lines": len(lines) - 1}},
			more...)...)
}

func (a *agent) run(command string) {
	a.call("terminal", fields{"command": command})
}

func (a *agent) patch(path, before, after string, more ...fields) []Edit {
	return a.call(
		"patch",
		fields{"path": path},
		append([]fields{{"success": true, "diff": hermesDiff(path, before, after)}}, more...)...)
}

func (a *agent) v4a(headers string, listed []string, diffs ...string) []Edit {
	return a.call("patch", fields{"mode": "patch", "patch": "*** Begin Patch\n" + headers + "\n*** End Patch"},
		fields{"success": true, "diff": strings.Join(diffs, "\n"), "files_modified": listed})
}

const (
	text   = "one\n2\n3\n4\n5\n6\nseven\n"
	edited = "one\n2\n3\n4\n5\n6\nSEVEN\n"
	no     = "(unproven)"
)

func outcome(edits []Edit) string {
	var parts []string
	for _, e := range edits {
		switch {
		case e.Unproven != "":
			parts = append(parts, no)
		case e.Kind == Delete:
			parts = append(parts, "deleted "+*e.Before)
		default:
			parts = append(parts, e.After)
		}
	}
	return strings.Join(parts, " & ")
}

func expect(t *testing.T, name string, edits []Edit, want string) {
	t.Helper()
	if got := outcome(edits); got != want {
		t.Errorf("%s: got %q, want %q (%+v)", name, got, want, edits)
	}
}

func TestWrite(t *testing.T) {
	for name, c := range map[string]struct {
		schema        int
		seen, content string
		size          int
		want          string
	}{
		"as given":                {22, "", "a\nb\n", 4, "a\nb\n"},
		"CRLF kept":               {22, "", "a\nb\n", 6, "a\r\nb\r\n"},
		"BOM kept":                {22, "", "a\nb\n", 7, bom + "a\nb\n"},
		"both kept":               {22, "", "a\nb\n", 9, bom + "a\r\nb\r\n"},
		"three lines, blind":      {22, "", "a\nb\nc\n", 9, no},
		"three lines, CRLF seen":  {22, "x\r\n", "a\nb\nc\n", 9, "a\r\nb\r\nc\r\n"},
		"three lines, BOM seen":   {22, bom + "x\n", "a\nb\nc\n", 9, bom + "a\nb\nc\n"},
		"three lines, LF seen":    {22, "x\n", "a\nb\nc\n", 9, no},
		"another size":            {22, "", "a\nb\n", 5, no},
		"0.13 keeps no style":     {11, "", "a\nb\n", 6, no},
		"0.16 masks arguments":    {14, "", "PASSWORD=***\n", 13, no},
		"a mask as long as a BOM": {22, "", "PASSWORD=***\n", 16, no},
		"0.19 masks no arguments": {22, "", "PASSWORD=***\n", 13, "PASSWORD=***\n"},
	} {
		a := newAgent(c.schema)
		if c.seen != "" {
			a.read("f", c.seen)
		}
		expect(t, name, a.write("f", c.content, fields{"bytes_written": c.size}), c.want)
	}
}

func TestWriteKnowsItsBeforeOnlyWhenSure(t *testing.T) {
	for name, c := range map[string]struct {
		between string
		result  fields
		prior   string
	}{
		"undisturbed": {"ls", nil, ""},
		"removed":     {"rm f", nil, unknown},
		"cleaned":     {"git clean -fd", nil, unknown},
		"warned of":   {"ls", fields{"_warning": "/p/f was modified since you last read it"}, existed},
	} {
		a := newAgent(22)
		a.write("f", text)
		a.run(c.between)
		if e := a.write("f", "new", c.result)[0]; (e.Before != nil) != (c.prior == "") || e.Prior != c.prior || e.After != "new" {
			t.Errorf("%s: %+v", name, e)
		}
	}
}

func TestPatchAfterRead(t *testing.T) {
	for name, c := range map[string]struct {
		schema int
		start  string // of the file as shown, before text
		result fields
		want   string
	}{
		"whole":                 {22, "", nil, edited},
		"with a BOM":            {22, bom, nil, bom + edited},
		"bold is no mask":       {22, "***x*** ", nil, "***x*** " + edited},
		"masked, same size":     {22, "key=*** ", nil, no},
		"redacted":              {22, "«redacted:sk-…»", nil, no},
		"not UTF-8":             {22, "\ufffd", nil, no},
		"smaller than the file": {22, "", fields{"file_size": 99}, no},
		"a page of more lines":  {22, "", fields{"file_size": len(text) + 3, "total_lines": 9}, no},
		"0.9 lost three CRs":    {6, "", fields{"file_size": len(text) + 3}, no},
		"no last empty line":    {33, "", fields{"content": "1|one\n2|2\n3|3\n4|4\n5|5\n6|6\n7|seven"}, edited},
	} {
		a := newAgent(c.schema)
		a.read("f", c.start+text, c.result)
		expect(t, name, a.patch("f", text, edited), c.want)
	}
}

func TestPatchAfterReadingPageByPage(t *testing.T) {
	for offset, want := range map[int]string{4: edited, 3: edited, 6: no} {
		a := newAgent(22)
		a.call(
			"read_file",
			fields{"path": "f"},
			fields{"content": "1|one\n2|2\n3|3\n4|", "file_size": len(text), "total_lines": 7, "truncated": true},
		)
		lines := []string{"3|3", "4|4", "5|5", "6|6", "7|seven", "8|"}[offset-3:]
		a.call(
			"read_file",
			fields{"path": "f", "offset": offset},
			fields{"content": strings.Join(lines, "\n"), "file_size": len(text), "total_lines": 7},
		)
		expect(t, fmt.Sprint(offset), a.patch("f", text, edited), want)
	}
}

func TestCommandsBetweenEdits(t *testing.T) {
	// What each leaves provable: where Hermes watches the file, and where it does not.
	for command, want := range map[string][2]string{
		"cat f | grep x > out; wc -l f":      {edited, edited},
		"python3 f && sed -n 1p f":           {edited, edited},
		"cp f backup/f; git add f; go test":  {edited, edited},
		"git checkout -b f; echo 'rm f'":     {edited, edited},
		"find . -name f | xargs grep x":      {edited, edited},
		"sed -i 's/one/1/' f":                {no, no},
		"sudo -n perl -pi -e s/a/b/ ./f":     {no, no},
		"echo x >> f":                        {no, no},
		"(cd sub && mv g ../f)":              {no, no},
		"bash -c 'date | tee f'":             {no, no},
		"sed -Ei s/a/b/ *":                   {no, no},
		"cp other/f .":                       {no, no},
		"python3 test_all.py; npm run build": {edited, edited},
		"python3 bump.py":                    {edited, no},
		"make release":                       {edited, no},
		"git stash":                          {edited, no},
		"black .":                            {edited, no},
		"./fix.sh f":                         {edited, no},
		`for x in *; do sed -i d "$x"; done`: {edited, no},
		"python3 - <<E\nopen('f','w')\nE":    {edited, no},
		"what( f":                            {edited, no},
	} {
		for i, nextTurn := range []bool{false, true} {
			a := newAgent(22)
			a.write("f", text)
			a.run(command)
			if nextTurn {
				a.NextTurn(time.Second)
			}
			expect(t, fmt.Sprint(command, " ", nextTurn), a.patch("f", text, edited), want[i])
		}
	}
}

func TestSignsOfUnseenChanges(t *testing.T) {
	sibling := func(id string) fields {
		return fields{"_warning": "/p/f was modified by sibling subagent '" + id + "' but this agent never read it."}
	}
	for name, c := range map[string]struct {
		between func(*agent)
		result  fields
		want    string
	}{
		"a sibling":                    {nil, sibling("sa-0"), no},
		"the parent":                   {nil, sibling("parent"), edited},
		"a warning of paths":           {nil, fields{"_warning": "resolved outside the workspace"}, edited},
		"a page that differs":          {func(a *agent) { a.read("f", "ONE\n", fields{"file_size": len(text), "total_lines": 7}) }, nil, no},
		"a page that agrees":           {func(a *agent) { a.read("f", "one\n", fields{"file_size": len(text), "total_lines": 7}) }, nil, edited},
		"a secret masked by the guard": {nil, fields{"diff": hermesDiff("f", text, text+"<redacted:KEY>\n")}, no},
		"a long rest":                  {func(a *agent) { a.NextTurn(time.Hour) }, nil, no},
		"a script, then a page": {func(a *agent) {
			a.run("sh bump.sh")
			a.read("f", "one\n", fields{"file_size": len(text), "total_lines": 7})
		}, nil, no},
		"a patch that missed":  {func(a *agent) { a.patch("f", "", "", fields{"error": "Could not find a match"}) }, nil, edited},
		"a write that broke":   {func(a *agent) { a.write("f", "x", fields{"error": "Failed to write file"}) }, nil, no},
		"a call with no reply": {func(a *agent) { a.Unanswered("patch", jsonobj.Parse([]byte(`{"path":"f"}`))) }, nil, no},
	} {
		a := newAgent(22)
		a.write("f", text)
		if c.between != nil {
			c.between(a)
		}
		expect(t, name, a.patch("f", text, edited, c.result), c.want)
	}
}

func TestPathsFollowTheShell(t *testing.T) {
	other := strings.Replace(text, "one", "other", 1)
	inSub := fields{"resolved_path": "/p/sub/f"}
	for _, cd := range []string{"cd sub && ls", `cd "$DIR"`, ". ./go.sh", "unseen"} {
		a := newAgent(22)
		a.run(cd)
		a.read("f", other)
		expect(t, cd, a.patch("f", text, edited, inSub), strings.Replace(edited, "one", "other", 1))
		expect(t, cd+", the outer file", a.patch("/p/f", text, edited), no)
	}
	a := newAgent(22)
	a.read("f", text)
	a.run("unseen")
	expect(t, "read before the move", a.patch("f", text, edited, inSub), no)

	a = newAgent(6)
	a.write("f", text)
	a.run("cd sub")
	if e := a.patch("f", text, edited)[0]; e.Unproven == "" || e.Path != "sub/f" {
		t.Errorf("after cd: %+v", e)
	}
	a.write("/somewhere/f", other)
	expect(t, "under two spellings", a.patch("../f", text, edited), no)

	a = newAgent(22)
	a.Enter(`C:\p`, nil)
	a.read(`src\f`, text)
	expect(t, "Windows", a.patch(`src\f`, text, edited, fields{"resolved_path": `C:\p\src\f`}), edited)
}

func TestOldHermesAndCRLF(t *testing.T) {
	a := newAgent(6)
	a.write("f", toCRLF(text))
	expect(t, "0.9 shows LF", a.patch("f", text, edited), edited)
	a.write("f", "one\r\n"+text[4:])
	expect(t, "a CR outside the hunk", a.patch("f", text, edited), no)
	a.write("f", toCRLF(text))
	expect(t, "0.13 shows CRLF", a.patch("f", toCRLF(text), toCRLF(edited)), toCRLF(edited))
}

func TestV4A(t *testing.T) {
	a := newAgent(22)
	a.read("crlf", bom+"a\r\nb\r\n")
	a.read("same", text)
	a.read("open", "x")
	a.read("gone", bom+"bye\n")
	expect(
		t,
		"all at once",
		a.v4a(
			"*** Update File: open\n*** Update File: same\n*** Add File: new\n*** Update File: crlf\n*** Delete File: gone\n*** Delete File: blind",
			[]string{"/p/open", "/p/same", "/p/new", "/p/crlf", "/p/gone", "/p/blind"},
			hermesDiff("open", "x", "y"),
			"",
			"--- /dev/null\n+++ b/new\n+1\n+\n+3",
			hermesDiff("crlf", "a\r\nb\r\n", "A\nb\r\n"),
			"--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-bye\n",
			"--- a/blind\n+++ /dev/null\n@@ -1 +0,0 @@\n-may have had a BOM\n",
		),
		"y & 1\n\n3 & "+bom+"A\r\nb\r\n & deleted "+bom+"bye\n & "+no,
	)
	expect(
		t,
		"move",
		a.v4a("*** Move File: same -> d/moved", []string{"/p/same", "/p/d/moved"}, "# Moved: /p/same -> /p/d/moved"),
		"deleted "+text+" & "+text,
	)
	expect(t, "after the move", a.patch("d/moved", text, edited), edited)
	if e := a.v4a(
		"*** Delete File: link",
		[]string{"/p/new"},
		"--- a/link\n+++ /dev/null\n@@ -1,3 +0,0 @@\n-1\n-\n-3",
	); len(e) != 1 ||
		e[0].Path != "/p/link" {
		t.Errorf("a link: %+v", e)
	}
	expect(
		t,
		"part done",
		a.call("patch", fields{"mode": "patch", "patch": "*** Update File: d/moved"}, fields{"error": "Apply phase failed"}),
		no,
	)
	expect(t, "after part done", a.patch("d/moved", edited, text), no)
}

func TestMemoryIsBounded(t *testing.T) {
	a := newAgent(22)
	big := strings.Repeat("x", 1<<20) + "\n" + text
	for i := range 40 {
		a.write(fmt.Sprint(i), big)
	}
	if a.size > MaxKnown || a.files["/p/0"].content != nil || a.files["/p/39"].content == nil {
		t.Errorf("holds %d bytes", a.size)
	}
}

func FuzzResult(f *testing.F) {
	f.Add("terminal", `{"command":"cd a; sed -i x f > g"}`, `{"exit_code":0}`)
	f.Add("read_file", `{"path":"f"}`, `{"content":"2|a\n3|","file_size":20}`)
	f.Add(
		"patch",
		`{"mode":"patch","patch":"*** Add File: a\n*** Move File: f -> g"}`,
		`{"diff":"--- /dev/null\n+++ b/a\n+x\n# Moved: f -> g"}`,
	)
	f.Fuzz(func(t *testing.T, tool, args, result string) {
		a := newAgent(22)
		a.read("f", text)
		for _, e := range a.Result(tool, jsonobj.Parse([]byte(args)), jsonobj.Parse([]byte(result)), false) {
			if e.Unproven == "" && e.Kind == Delete && e.Before == nil {
				t.Errorf("%+v", e)
			}
		}
		size := 0
		for _, f := range a.files {
			size += f.size()
		}
		if size != a.size {
			t.Errorf("counts %d bytes of %d", a.size, size)
		}
	})
}
