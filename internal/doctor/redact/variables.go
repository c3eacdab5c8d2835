package redact

import (
	"strings"

	"nodegate/internal/lazy"
)

// Anyone can invent a variable, and a file that goes into a bug report may well have its quotes or its keys wrong. So neither
// counts for anything here. Each word between spaces stays only if it is known to be harmless by itself, and comments go.

var (
	comment    = lazy.Regexp(`(?m)^[ \t]*[#;].*\n?|[ \t]#.*`)
	word       = lazy.Regexp(`\S+`)
	spacedName = lazy.Regexp(`(?m)^([ \t]*\w+)[ \t]*=[ \t]*`)
	assignment = lazy.Regexp(`^(["']?)(\w+)=(.*)`)
	// variableName is hard to meet by chance, as the start of a password or a padded run of base64 might.
	variableName = lazy.Regexp(`^([A-Z]{1,12}|[A-Z][A-Z\d]*(_[A-Z\d]+)+|(https?|all|no)_proxy)$`)
	// harmlessWord is a flag's name, a reference to a variable, a program, a unit, a section, a host
	// with its port, or a word of the shell's or of Kubernetes'.
	harmlessWord = lazy.Regexp(`^(--[a-z][a-z\d_-]*|-[a-z]|\$+\{?[A-Z_]+\}?|[-+@](/[\w.-]+)+|[\w@-]+\.(service|target|socket|slice|mount)|` +
		`\[(Unit|Service|Install|redacted)\]|export|kubelet|kubeadm|containerd|crio|init|join|external|([a-z\d-]+\.)+[a-z]+:\d{1,5})$`)
	flag = lazy.Regexp(`^(["']?)(--[a-z][a-z\d_-]*)=(.*)`)
	// These flags of kubelet's and kubeadm's keep a value that has no space or semicolon.
	harmlessFlag = lazy.Regexp(`^--(provider-id|node-(labels|ip|name)|hostname-override|cloud-provider|container-runtime-endpoint|cri-socket|` +
		`register-with-taints|feature-gates|pod-infra-container-image|cgroup-driver|cluster-(dns|domain)|(system|kube)-reserved|eviction-\w+)$`)
	proxyName  = lazy.Regexp(`(?i)^(https?|all)_proxy$`)
	proxyValue = lazy.Regexp(`^(\w+://)?(\[redacted\]@)?([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?/?$`)
	// These variables and settings of systemd's keep a value that has no space or semicolon.
	harmlessName = lazy.Regexp(`^((?i:no_proxy)|PATH|GODEBUG|GOGC|GOMEMLIMIT|Type|Restart(Sec)?|Timeout\w*Sec|StartLimit\w+|Limit[A-Z]+|` +
		`KillMode|Delegate|\w+Accounting|TasksMax|OOMScoreAdjust|NotifyAccess|User)$`)
	// wordsKey is a key of systemd's whose value is judged as any other word.
	wordsKey = lazy.Regexp(`^(Environment(File)?|UnsetEnvironment|Exec[A-Z][A-Za-z]+|After|Before|Wants|Requires|BindsTo|PartOf|WantedBy|Slice|Description|Documentation)$`)
)

// Variables is for a unit, a drop-in, an environment file or a command line. It keeps the names of variables and flags,
// paths, addresses and numbers, and the values of the variables, flags and settings that are known to be harmless.
func (r *Redactor) Variables(text string) string {
	text = comment().ReplaceAllString(r.Settings(text), "")
	return word().ReplaceAllStringFunc(spacedName().ReplaceAllString(text, "$1="), hideWord)
}

func hideWord(word string) string {
	plain, hidden := strings.Trim(word, `"'\`), Mark+word[len(strings.TrimRight(word, `"'`)):]
	if harmlessWord().MatchString(plain) || path().MatchString(plain) || harmlessValue().MatchString(plain) {
		return word
	}
	parts := assignment().FindStringSubmatch(word)
	if parts == nil {
		parts = flag().FindStringSubmatch(word)
	}
	if parts == nil {
		return hidden
	}
	start, name, value := parts[1]+parts[2]+"=", parts[2], strings.Trim(parts[3], `"'\`)
	switch {
	case (harmlessName().MatchString(name) || harmlessFlag().MatchString(name)) && !strings.ContainsAny(value, `;"'\`), proxyName().MatchString(name) && proxyValue().MatchString(value):
		return word
	case wordsKey().MatchString(name):
		return start + hideWord(parts[3])
	case name[0] != '-' && !variableName().MatchString(name):
		return hidden
	case namesSecret().MatchString(name) && !path().MatchString(value), assignment().MatchString(value):
		return start + hidden
	}
	return start + hideWord(parts[3])
}
