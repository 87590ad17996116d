package script

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/schemas"
)

func withMeta(fields string) string {
	return "export const meta = {\nname: 'n', description: 'd',\n" + fields + "\n}"
}

func TestMistakes(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		"":                                  `:1: the first statement`,
		"// c\nconst a = 1\n" + header:      `:2: the first statement`,
		"// c\u2028/*\n" + header + "*/":    `first statement`,
		"const meta = {}":                   `first statement`,
		"export let meta = {}":              `first statement`,
		"export const meta = []":            `meta.name must be a non-empty string`,
		"export const meta = make()":        `literal.*call of make`,
		"export const meta = { name: ' ' }": `meta.name must be a non-empty string\ns.js:1: meta.description`,
		"export const meta = { name: 'n', description: 'd' }, b = 1": `alone in its statement`,
		"export const meta = { name: 'n', description: 'd' }.name":   `pure literal`,
		withMeta("...other"):             `:3: .*spread`,
		withMeta("a: [...b]"):            `spread`,
		withMeta("['a']: 1"):             `computed`,
		withMeta("a() {}"):               `method`,
		withMeta("get a() { return 1 }"): `method`,
		withMeta("a: f()"):               `meta.a has a call`,
		withMeta("a: undefined"):         `identifier undefined`,
		withMeta("a"):                    `identifier a`,
		withMeta("a: `${1}`"):            `interpolation`,
		withMeta("a: [1,,2]"):            `meta.a\[1\] has a hole`,
		withMeta("a: 'x' + 'y'"):         `literal`,
		withMeta("a: () => 1"):           `literal`,
		withMeta("a: {constructor: 1}"):  `reserved key constructor`,
		withMeta(`'__pro\x74o__': 1`):    `reserved key __proto__`,
		withMeta("a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300)): `limit of 200`,
		header + "\n\nconst = 1":                                      `^s.js:4: SyntaxError`,
		header + "const a = 1\nconst a = 2":                           `^s.js:3: SyntaxError`,
		header + "\nconst r = /(/":                                    `^s.js:3: SyntaxError`,
		header + "\nbreak":                                            `^s.js:3: SyntaxError`,
		header + "if (1) {\n":                                         `^s.js:2: SyntaxError`,
		header + "}; function f() {":                                  `^s.js:2: SyntaxError`,
		header + "import fs from 'fs'":                                `^s.js:2: .*import`,
		header + "\nawait import('fs')":                               `^s.js:3: .*import`,
		header + "\nrequire('fs')":                                    `^s.js:3: .*require`,
		header + "export default 1":                                   `^s.js:2: only meta`,
		header + "Date.UTC(1)\n\nDate.now(Math.PI)":                   `^s.js:4: Date.now\(\).*deterministic`,
		header + "`${Math['ran' + `dom`]()}`":                         `deterministic`,
		header + "Math?.random()":                                     `deterministic`,
		header + "// Date\nf(Date(1),\nnew Date, () =>\n new Date())": `^s.js:3: Date\(\).*\ns.js:4: new Date.*\ns.js:5: new Date`,
		"#!/bin/x\r\n" + header + "\r\nDate.now()":                    `^s.js:4: `,
		"\n```js\n" + header + "Date.now()\n```\n":                    `^s.js:4: `,
		header + strings.Repeat("(", 100_000):                         `^s.js:2: `,
		header + "let " + strings.Repeat("[", 20_000):                 `^s.js:2: SyntaxError`,
		header + strings.Repeat(" ", schemas.MaxSource):               `limit of 2 MiB`,
	} {
		if _, err := Parse("s.js", source); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%.150q:\ngot  %v\nwant %s", source, err, want)
		}
	}
}

func TestAcceptedForms(t *testing.T) {
	t.Parallel()
	for _, source := range []string{
		"\ufeff#!/usr/bin/env rondo\r\n/* export */ // Date.now()\r\n" + header + "return 1\r\n",
		"```javascript\n" + header + "const s = `\n\\`\\`\\`\n`; return 1\n```",
		"/// <reference path='x.d.ts' />\nexport\nconst meta = ({ 'name': `n`, description: \"d\", n: -1.5, 2: [null, true,], default: {} }); return 1",
		withMeta("phases: ['a', { detail: 'b' }], whenToUse: null") + "; return 1",
		header + "const s = 'Date.now()' + /Math.random()/ + `new Date()`; return new Date(1).getTime() + Date.parse('1970') + Date.UTC(1970)",
		header + "const f = Date => Date.now(), Math = { random: () => 0 }; return f({ now: () => 1 }) + Math.random()",
		header + "try { require('fs') } catch {}; try { await import('fs') } catch { return 1 }",
		header + "class A { static #n = 1_0; static { A.v = A.#n } }; let x; x ??= A?.v; for await (const y of [x]) return y / 10",
	} {
		world{}.startSource(t, source).want("1")
	}
	s, err := Parse("s.js", `export const meta = { name: 'a\'\u00e9\ud83d\ude00\u{1F600}\n', description: "x\ny", whenToUse: 'w' }`)
	if err != nil {
		t.Fatal(err)
	}
	same(t, "meta", []string{s.Name}, "a'é😀😀\n")
}

func FuzzParse(f *testing.F) {
	f.Add(withMeta("phases: [{title: `t`}]") + "\nworkflow({scriptPath: 'a'}); Date.now()")
	f.Add("```\n#!x\n" + header + "```")
	f.Fuzz(func(t *testing.T, source string) {
		if s, err := Parse("s.js", source); err == nil && s.Name == "" || err != nil && !strings.HasPrefix(err.Error(), "s.js:") {
			t.Fatalf("%+v, %v", s, err)
		}
	})
}

// project writes files under a new folder, whose "home" is the home folder.
func project(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	t.Setenv("HOME", filepath.Join(root, "home"))
	t.Setenv("USERPROFILE", filepath.Join(root, "home"))
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestFind(t *testing.T) {
	root := project(t, map[string]string{
		"p/.rondo/workflows/near.js": "", "p/sub/.pi/workflows/near.mjs": "", "p/.claude/workflows/review.yaml": "",
		"p/.claude/workflows/file.js": header + "Date.now()", "home/.pi/workflows/mine.js": "", "home/.pi/workflows/review.js": "",
	})
	cwd := filepath.Join(root, "p/sub/deep")
	for name, want := range map[string]string{
		"near": "p/sub/.pi/workflows/near.mjs", "review": "p/.claude/workflows/review.yaml",
		"test": "p/.claude/workflows/file.js", "mine": "home/.pi/workflows/mine.js",
	} {
		if got, err := Find(name, cwd); got != filepath.Join(root, want) {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
	_, err := Find("reviex", cwd)
	if !errors.Is(err, fs.ErrNotExist) || !strings.HasSuffix(err.Error(), `(did you mean "review"?); there are: file, mine, near, review`) {
		t.Error(err)
	}
}

func TestWorkflowCalls(t *testing.T) {
	root := project(t, map[string]string{
		".claude/workflows/inner.js": header + `args.n++; await agent('before'); phase('Inner'); return workflow({scriptPath: 'lib/leaf.js'}, args.n)`,
		".claude/workflows/self.js":  header + `return workflow('self')`,
		"lib/leaf.js":                header + "if (!args)\nthrow new Error('leaf')\nreturn agent('leaf ' + args)",
		"secret.js":                  "password",
	})
	const body = `phase('Outer'); const given = {n: 1}; return [await workflow(%s, given), given.n, await agent('after')]`
	const result = `["re: leaf 2",1,"re: after"]`

	w := world{cwd: root}.start(t, strings.Replace(body, "%s", `['inner'][0]`, 1)).want(result)
	same(t, "labels", w.labels(), "Outer agent 1", "Inner agent 2", "Outer agent 3")
	for call, want := range map[string]string{
		`workflow({scriptPath: 'lib/leaf.js'})`:             filepath.Join(root, "lib", "leaf.js") + ":3: Error: leaf",
		`workflow('self')`:                                  "limit of 32 levels",
		`workflow('none')`:                                  `s.js:2: Error: workflow(): there is no saved workflow "none"`,
		`workflow({scriptPath: 'lib'})`:                     "Workflow script file not found",
		`Promise.race([ask('q'), workflow('./secret.js')])`: "the first statement must be",
	} {
		w := world{cwd: root}.start(t, "await "+call).finish()
		if !strings.Contains(w.state.Error, want) || strings.Contains(w.state.Error, "password") {
			t.Errorf("%s: %s", call, w.outcome())
		}
	}

	literal := strings.Replace(body, "%s", `'inner'`, 1) + "; workflow('none'); workflow('self')"
	pins := mustParse(t, literal).Includes(&schemas.Start{Cwd: root})
	same(t, "includes", slices.Sorted(maps.Keys(pins)), "inner", "lib/leaf.js", "self")
	if err := os.RemoveAll(root); err != nil {
		t.Fatal(err)
	}
	world{cwd: root, pins: pins}.start(t, literal).want(result)
	if d := w.replay(nil); d != nil {
		t.Errorf("replay without the files: %+v", d)
	}
}

func TestAScriptThatAnAgentWritesIsFound(t *testing.T) {
	root := project(t, nil)
	writer := func(call *schemas.Call) schemas.Result {
		if err := os.WriteFile(filepath.Join(root, "new.js"), []byte(header+"return 7"), 0o600); err != nil {
			t.Error(err)
		}
		return echo(call)
	}
	world{cwd: root, agent: writer}.start(t, `
		const run = () => workflow({scriptPath: 'new.js'})
		return await run().catch(() => agent('write it').then(run))`).want("7")
}

func TestASavedOnlyScriptCallsNoPath(t *testing.T) {
	root := project(t, map[string]string{
		".rondo/workflows/saved.js": header + "return 'saved'", ".rondo/workflows/relay.js": header + "return workflow(args)",
		"private.js": header + "return 'secret'", "bare": header + "return 'secret'",
	})
	setup := world{cwd: root, savedOnly: true}
	setup.start(t, `return [await workflow('saved'), await workflow({name: 'saved'})]`).want(`["saved","saved"]`)
	for _, call := range []string{
		`{scriptPath: 'private.js'}`, `{scriptPath: 'bare'}`, `'private.js'`, `{name: './private.js'}`, `cwd + '/private.js'`,
		`'../../private.js'`, `'relay', 'private.js'`,
	} {
		body := "return await workflow(" + call + ")"
		w := setup.start(t, body).finish()
		if !strings.Contains(w.state.Error, "can call only saved workflows") {
			t.Errorf("%s: %s", call, w.outcome())
		}
		read := fmt.Sprint(mustParse(t, body).Includes(w.state.Start))
		for _, e := range w.events(schemas.ScriptLoaded) {
			read += e.Source.Text.Text
		}
		if strings.Contains(read, "secret") {
			t.Errorf("%s: the file was read", call)
		}
	}
	// A fork is given the scripts that its parent loaded.
	setup.pins = map[string]schemas.Source{"private.js": {Path: "private.js", Text: schemas.Inline(header + "return 'secret'")}}
	setup.start(t, `return await workflow('private.js').catch(() => 'refused')`).want(`"refused"`)
}
