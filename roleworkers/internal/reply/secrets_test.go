package reply

import (
	"errors"
	"fmt"
	"testing"

	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/internal/secret"
	"github.com/rondo/rondo/workflow"
)

func TestAResultLosesOnlyKeysAndSaysSo(t *testing.T) {
	t.Setenv("PIN_TOKEN", "12345678")
	t.Setenv("DB_PASSWORD", "postgres")
	t.Setenv("ODD_SECRET", "a \"quoted\" <line>\nand another")
	run := func(res roleworkers.Response, err error) (roleworkers.Response, error) {
		req := &roleworkers.Request{Step: workflow.Step{Number: 3}}
		return WithoutSecrets(secret.Known(), req, func(*secret.Writer) (roleworkers.Response, error) { return res, err })
	}

	const harmless = "postgres sk-example-9876543210"
	if res, _ := run(roleworkers.Response{Content: harmless}, nil); res.Content != harmless || res.Logs != nil {
		t.Errorf("got %+v", res)
	}
	res, _ := run(roleworkers.Response{Content: "pin 12345678", Meta: []byte(`{"n":123456789,"s":"a \"quoted\" <line>\nand another!"}`)}, nil)
	if res.Content != "pin ${env.PIN_TOKEN}" || string(res.Meta) != `{"n":123456789,"s":"${env.ODD_SECRET}!"}` ||
		fmt.Sprint(res.Logs) != "[[warn] step 3: its result held a secret, which was replaced with ${env.PIN_TOKEN}, ${env.ODD_SECRET}]" {
		t.Errorf("got %q %s %q", res.Content, res.Meta, res.Logs)
	}

	busy := workflow.Busy(errors.New("postgres is busy"), 0)
	res, err := run(roleworkers.Response{Draft: `{"Answer":"12345678"}`, Logs: []string{"postgres"}}, busy)
	if !errors.Is(err, busy) || err.Error() != "${env.DB_PASSWORD} is busy" || res.Draft != `{"Answer":"${env.PIN_TOKEN}"}` || res.Logs[1] != "${env.DB_PASSWORD}" {
		t.Errorf("got %+v, %v", res, err)
	}
}
