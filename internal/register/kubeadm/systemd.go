package kubeadm

import (
	"context"
	"encoding/json"
	"slices"

	"nodegate/internal/unit"
)

// Unit is how systemd starts kubelet. Command is empty if kubelet is not installed.
type Unit struct {
	Command     []string
	PreCommands [][]string
	// MainPID is 0 while kubelet, or its script, is not running.
	MainPID int
	// Environment is the manager's and then the unit's, as NAME=value.
	Environment []string
	EnvFiles    []string
	// Unset has names, or whole assignments.
	Unset []string
}

// Systemd is what the platform needs of the service manager.
type Systemd interface {
	Kubelet(ctx context.Context) (Unit, error)
	// Start and Restart return when the job is done.
	Start(ctx context.Context, unit string) error
	Restart(ctx context.Context, unit string) error
}

// DBus is the real Systemd.
type DBus struct{ unit.Jobs }

// Kubelet implements Systemd.
func (DBus) Kubelet(ctx context.Context) (u Unit, err error) {
	type command struct {
		Path                             string
		Args                             []string
		IgnoreFailure                    bool
		Start, StartMono, Exit, ExitMono uint64
		PID                              uint32
		Code, Status                     int32
	}
	err = unit.Read(ctx, unit.Kubelet, func(q *unit.Query) {
		commands := func(property string) (lines [][]string) {
			for _, c := range unit.ServiceProperty[[]command](q, property) {
				lines = append(lines, append([]string{c.Path}, c.Args[min(1, len(c.Args)):]...))
			}
			return lines
		}
		u.Command, u.PreCommands = slices.Concat(commands("ExecStart")...), commands("ExecStartPre")
		u.MainPID = int(unit.ServiceProperty[uint32](q, "MainPID"))
		if inherited, err := q.Conn.GetManagerProperty("Environment"); err == nil {
			_ = json.Unmarshal([]byte(inherited), &u.Environment) // a list of strings is printed as JSON would be
		}
		u.Environment = append(u.Environment, unit.ServiceProperty[[]string](q, "Environment")...)
		u.Unset = unit.ServiceProperty[[]string](q, "UnsetEnvironment")
		for _, file := range unit.ServiceProperty[[]unit.EnvFile](q, "EnvironmentFiles") {
			u.EnvFiles = append(u.EnvFiles, file.Path)
		}
	})
	return u, err
}
