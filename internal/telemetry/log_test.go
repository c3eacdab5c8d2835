package telemetry

import (
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

func TestRemedyIsLoggedAsItIsToBePasted(t *testing.T) {
	var out zaptest.Buffer
	log := zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), &out, zap.InfoLevel))
	fault := check.Fail(check.CNIConfigInvalid, "it does not load").Advise("Run `mv %s /root`.", `10-a';touch "ran";'.conf`)
	NewLogger(log, time.Minute).Write(Status{Checks: check.NewSet(fault)}, Changes{}, clock.Instant{})
	if !strings.Contains(out.String(), fault.Remedy+"\n") {
		t.Errorf("%s lacks %s", out.String(), fault.Remedy)
	}
}
