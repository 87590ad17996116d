package agent

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/roleworkers/internal/price"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

var gemini = &cli{
	program: "gemini",
	install: "npm install -g @google/gemini-cli",
	login:   "run gemini to sign in, or set GEMINI_API_KEY to a valid key",
	adapt:   adaptGemini,
}

const geminiPolicyFile = "rondo.toml"

var (
	// With nobody to ask, "default" denies whatever would need approval.
	geminiMode  = map[Access]string{Read: "default", Write: "auto_edit", Full: "yolo"}
	geminiTools = map[string][]string{
		"Read": {"read_file", "read_many_files"}, "Grep": {"grep_search"}, "Glob": {"glob", "list_directory"},
		"Edit": {"replace"}, "Write": {"write_file"}, "Bash": {"run_shell_command"},
		"WebFetch": {"web_fetch"}, "WebSearch": {"google_web_search"}, "Agent": {"invoke_agent"}, "Skill": {"activate_skill"},
		// Leaving plan mode would approve every tool from then on.
		"EnterPlanMode": {"enter_plan_mode", "exit_plan_mode"},
		"other":         {"discovered_tool_*", "list_mcp_resources", "read_mcp_resource"},
	}
	// Gemini takes only these from the .env of a folder that it does not trust.
	geminiLogin  = []string{"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"}
	geminiDenied = regexp.MustCompile(`^(tool_not_registered|policy_violation|path_not_in_workspace|\w+: Path not in workspace)`)
	dotenvName   = regexp.MustCompile(`([\w.-]+)[\s\v\pZ\x{feff}]*[=:]`)
	// An error's status is only in the dump that ends standard error.
	geminiStatus = regexp.MustCompile(`^  (?:status|code): ([45]\d\d),?$`)
)

func adaptGemini(r *run) adapter {
	g := &geminiRun{run: r, telemetry: r.file("telemetry.json", "")}
	r.env = []string{"GEMINI_TELEMETRY_ENABLED=true", "GEMINI_TELEMETRY_TARGET=local", "GEMINI_TELEMETRY_LOG_PROMPTS=true", "GEMINI_TELEMETRY_OUTFILE=" + g.telemetry}
	args := slices.Concat(
		[]string{"--skip-trust", "-o", "stream-json", "--accept-raw-output-risk", "--approval-mode", geminiMode[r.access]},
		option("-m", r.Model), option("--include-directories", r.readable), []string{"--admin-policy", r.file(geminiPolicyFile, geminiPolicy(r))},
	)
	if r.access != Full {
		// Gemini loads its settings before it reads --skip-trust, so it skips the
		// folder's, and still reads GEMINI.md.
		r.env = slices.Concat(blankDotenv(r), r.env, []string{"GEMINI_CLI_TRUST_WORKSPACE=false"})
	}
	// Gemini replaces each @name on standard input that names a file, and has no
	// way to quote one. It leaves the messages of an imported session alone.
	if input := r.input(); strings.Contains(input, "@") || r.resumeID != "" {
		message, _ := json.Marshal(map[string]string{"id": rand.Text(), "type": "user", "content": "The task:\n\n" + input})
		args = append(args, "--session-file", r.file("session.jsonl", geminiSession(r)+"\n"+string(message)+"\n"))
		r.system, r.prompt, r.schema = "", "Do the task above.", ""
	}
	return adapter{args: args, event: g.read, stderr: g.readStderr, exited: g.readTelemetry}
}

// geminiSession returns the session to go on with, or an empty one. Gemini's own --resume
// finds only those of the same folder.
func geminiSession(r *run) string {
	if r.resumeID == "" {
		return `{"sessionId":"task","projectHash":"task"}`
	}
	home, _ := os.UserHomeDir()
	projects := os.DirFS(filepath.Join(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home), ".gemini", "tmp"))
	names, _ := fs.Glob(projects, fmt.Sprintf("*/chats/session-*-%.8s.jsonl", r.resumeID))
	for _, name := range names {
		if data, _ := fs.ReadFile(projects, name); gjson.GetBytes(data, "sessionId").Str == r.resumeID {
			return strings.TrimSpace(string(data))
		}
	}
	r.abort = errSessionGone
	return ""
}

// geminiPolicy denies what is not allowed. A rule that allowed the rest would
// override the user's own denials.
func geminiPolicy(r *run) string {
	var policy strings.Builder
	rule := func(decision string, priority int, tools []string, more string) {
		if len(tools) > 0 {
			names := strings.ReplaceAll(strings.Join(tools, `", "`), "__", "_")
			fmt.Fprintf(&policy, "[[rule]]\ntoolName = [\"%s\"]\ndecision = %q\npriority = %d\n%s\n", names, decision, priority, more)
		}
	}
	allowed, denied := r.toolsAs(geminiTools)
	rule("deny", 999, denied, "")
	if r.allowed() != nil {
		all := slices.Concat(slices.Collect(maps.Values(geminiTools))...)
		rule("deny", 900, append(slices.DeleteFunc(all, func(name string) bool { return slices.Contains(allowed, name) }), "mcp_*"), "")
		rule("allow", 950, slices.DeleteFunc(allowed, func(name string) bool { return !isMCP(name) }), "")
	}
	if r.access == Write {
		// A name in the folder's own path would match each absolute path.
		dirs := r.folders()
		names := slices.DeleteFunc(slices.Clone(settingsNames), func(name string) bool {
			return slices.ContainsFunc(dirs, func(dir string) bool { return filepath.Base(dir) == name })
		})
		pattern := `\x00"file_path":"(?:[^\x00]*[/\\]|)(?i:` + strings.ReplaceAll(strings.Join(names, "|"), ".", `\.`) + `)[/\\"]`
		rule("deny", 999, []string{"replace", "write_file"}, "argsPattern = '"+pattern+"'")
	}
	return policy.String()
}

// blankDotenv sets to nothing the variables in the folders' .env files, since
// Gemini loads only those that are unset. Some of them name commands to run.
func blankDotenv(r *run) (env []string) {
	for _, data := range r.folderFiles(".env", ".gemini/.env") {
		for _, m := range dotenvName.FindAllStringSubmatch(data, -1) {
			if _, set := os.LookupEnv(m[1]); !set && !slices.Contains(geminiLogin, m[1]) {
				env = append(env, m[1]+"=")
			}
		}
	}
	return env
}

type geminiRun struct {
	*run
	telemetry, model string
	said             strings.Builder // since the last other event
	status           int
}

func (r *geminiRun) read(event gjson.Result) {
	if event.Get("type").Str != "message" {
		r.endText()
	}
	switch id := event.Get("tool_id").Str; event.Get("type").Str {
	case "init":
		r.sessionID, r.model = event.Get("session_id").Str, event.Get("model").Str
	case "message":
		if event.Get("role").Str == "assistant" {
			r.answer, r.fault.Message = r.answer+event.Get("content").Str, ""
			_, _ = io.WriteString(io.MultiWriter(r.Output, &r.said), event.Get("content").Str)
		}
	case "tool_use":
		r.use(id, event.Get("tool_name").Str, event.Get("parameters"))
	case "tool_result":
		if problem := event.Get("error"); problem.Exists() {
			r.failed(id, problem.Get("type").Str+": "+problem.Get("message").Str, geminiDenied)
		} else {
			r.returned(id, event.Get("output").Str)
		}
	case "error":
		// This stands unless the model goes on. Gemini reports success after it has
		// stopped a loop.
		r.answer, r.fault.Message = "", event.Get("message").Str
		r.warn(r.fault.Message)
	case "result":
		r.finished = true
		if event.Get("status").Str != "success" {
			r.fault.Message = cmp.Or(event.Get("error.message").Str, r.fault.Message, "failed")
		}
		models := event.Get("stats.models").Map()
		if len(models) == 0 {
			models[cmp.Or(r.Model, r.model)] = event.Get("stats")
		}
		for model, u := range models {
			r.add(geminiTokens(model, u.Get("input_tokens"), u.Get("cached"), u.Get("output_tokens"), u.Get("total_tokens")))
		}
	}
}

// endText records the pieces of a reply as one, so that a key cannot be split among them.
func (r *geminiRun) endText() {
	r.RecordText(schemas.EntryText, r.said.String())
	r.said.Reset()
}

// Thinking is paid for as output, but is sure to show only in the total.
func geminiTokens(model string, input, cached, output, total gjson.Result) price.Tokens {
	return price.Tokens{Model: model, Input: input.Int() - cached.Int(), CacheRead: cached.Int(), Output: max(output.Int(), total.Int()-input.Int())}
}

func (r *geminiRun) readStderr(line string) bool {
	if line != "}" && line != "" {
		r.status = 0
	}
	if m := geminiStatus.FindStringSubmatch(line); m != nil {
		r.status, _ = strconv.Atoi(m[1])
	}
	if strings.Contains(line, "Ignoring --admin-policy") && (r.tools.Only != nil || r.tools.Denied != nil) {
		r.abort = workflow.Permanent(errors.New("gemini cannot leave out tools on a machine with system policies: use claude or pi for this call"))
	}
	if strings.Contains(line, "[ADMIN] Policy file error in "+geminiPolicyFile) {
		r.abort = workflow.Misconfigured(errors.New("gemini rejects the policy that limits its access; update it: " + r.install))
	}
	return strings.Contains(line, "'metricReader' option is deprecated") // Turning telemetry on causes this.
}

// readTelemetry reads Gemini's record of each reply. Its events do not show where
// a reply began or why it ended, and have no usage if the run is stopped.
func (r *geminiRun) readTelemetry() {
	r.endText()
	r.fault.Status = r.status
	file, err := os.Open(r.telemetry)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	reported, totals := r.outputTokens(), r.spent
	r.spent = map[string]price.Tokens{}
	var last string
	var record json.RawMessage
	for records := json.NewDecoder(file); records.Decode(&record) == nil; {
		a := gjson.GetBytes(record, "attributes")
		if a.Get(`event\.name`).Str != "gemini_cli.api_response" {
			continue
		}
		used := geminiTokens(a.Get("model").Str, a.Get("input_token_count"), a.Get("cached_content_token_count"), a.Get("output_token_count"), a.Get("total_token_count"))
		r.add(used)
		call := r.ModelCall(used, false)
		if ended := a.Get(`event\.timestamp`).Time(); !ended.IsZero() {
			call.Time, call.StartedAt = ended.UnixMilli(), ended.UnixMilli()-a.Get("duration_ms").Int()
		}
		r.Record(call)
		if a.Get("role").Str == "main" && a.Get(`session\.id`).Str == r.sessionID {
			last = a.Get("response_text").Str
		}
	}
	if r.outputTokens() < reported {
		r.spent = totals
	}
	var answer, reason string
	for _, chunk := range gjson.Get(last, "#.candidates.0").Array() {
		answer, reason = answer+textOf(chunk.Get("content.parts")), cmp.Or(chunk.Get("finishReason").Str, reason)
	}
	if r.finished && r.fault.Message == "" && answer != "" && strings.HasSuffix(r.answer, answer) {
		r.answer = answer
		r.stopped(cmp.Or(reason, "it broke off"))
	}
}
