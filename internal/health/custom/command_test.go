package custom

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"nodegate/internal/config"
)

// noUnits runs a command as a plain child. The scenarios run it under systemd.
type noUnits struct{ Units }

func (noUnits) RunConfined(ctx context.Context, _ string, _ time.Duration, command ...string) error {
	return exec.CommandContext(ctx, command[0], command[1:]...).Run()
}

func TestSecretAmongTheArgumentsIsNotRepeated(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root runs commands")
	}
	for _, args := range []string{
		`'echo refused $1', --password, correct hunter2`,
		`'echo refused $1', --user, 'me:hunter2hunter2'`,
		`'echo "refused <site>$1</site>"', -s, hunter2hunter2`,
		`'echo refused ${0#*=}', --site=hunter2hunter2`,
		`'echo $1', x, mlx5_refused`,
		`'echo refused ${1#*com}', x, 'https://example.com/ping/hunter2'`,
		`'echo refused https://example.com/ping/hunter2'`,
		`'exec 2>&1; set -x; : refused -phunter2x'`,
		`'echo "unrefused, sadly"'`,
		`'PW=hunter2x; echo refused $PW'`,
		`'echo refused $1', -P, 'hunter2x(a;hunter2y'`,
		`'echo refused ${0#-P}', -Phunter2x`,
		`'echo refused $1', -P, 'hunter2!x9Qz'`,
		`'echo refused http://a$1', -u, /api/hunter2/status`,
		`'echo refused $1', -P, 'Blue hunter2 horse'`,
		`"set -- -P 'Blue hunter2 horse'; echo refused $2"`,
		`'printf "refused password\033[0m=hunter%s" 2'`,
		`'printf "refused /a?code=hunter%s /a/hunter%sq8ZkLm2Xw9" 2 2'`,
		`'printf "refused https:\\\\/\\\\/a\\\\/hunter%s" 2'`,
		`'printf "refused %4065s https://me:hunter2hunter2@host"'`,
	} {
		c, err := config.Parse("f", []byte("checks: {a: {command: [/bin/sh, -c, "+args+"]}}"))
		if err != nil {
			t.Fatal(err)
		}
		var p prober
		p.Check, p.Units, p.RunDir = c.Checks[0], noUnits{}, t.TempDir()
		if got := p.command(t.Context()).Message; !strings.Contains(got, "refused") || strings.Contains(got, "hunter2") {
			t.Error(got)
		}
	}
}
