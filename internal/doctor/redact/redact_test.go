package redact

import (
	"math/rand/v2"
	"strings"
	"testing"
)

const key = "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIBx1hunter2hunter2hunter2hunter2hunter2hunter2oAoGCCqGSM49\nhunter2==\n-----END EC PRIVATE KEY-----"

func TestSecretsGoAndTheRestStays(t *testing.T) {
	text, cni, unit, env := (*Redactor).Text, (*Redactor).CNIConfig, (*Redactor).Variables, (*Redactor).Variables
	for _, c := range []struct {
		clean    func(*Redactor, string) string
		in, kept string
	}{
		{text, "before " + key + " after", "after"},
		{text, "12:00 kubelet: MHcCAQEEIBx1hunter2hunter2hunter2hunter2hunter2hunter2oAoGCCqGSM49", "12:00 kubelet"},
		{text, "client-key-data: LS0tLS1CRUdhunter2", "client-key-data"},
		{text, "kubeadm join 192.0.2.1:6443 --token abcdef.hunter2hunter2hu --v=5", "--v=5"},
		{text, "the bare token abcdef.hunter2hunter2hu has expired", "abcdef."},
		{text, "--certificate-key=hunter2 --control-plane", "--control-plane"},
		{text, `["--password", "hunter2", "--other"]`, "--other"},
		{text, "--password \\\n  hunter2 --other", "--other"},
		{text, `err="config {\"k8s_auth_token\":\"hunter2 hunter2\",\"type\":\"calico\"}"`, "calico"},
		{text, `err="{\\\"password\\\": \\\"hunter2\\\"} failed"`, "failed"},
		{text, `{"secret": "hun\"ter2 hunter2", "mtu": 9}`, `"mtu": 9`},
		{text, "Authorization: Basic aHhunter2= next", "next"},
		{text, "curl -H 'Authorization: Bearer hunter2hunter2' x", " x"},
		{text, "map[Authorization:[Bearer hunter2] Accept:[json]]", "Accept:[json]"},
		{text, "saw eyJhunter2.eyJzdWIi.hunter2 here", "here"},
		{text, "proxy http://me:hunter2@x@proxy:3128/ down", "proxy:3128/ down"},
		{text, "GET https://bucket/a?X-Amz-Signature=hunter2&x=1", "https://bucket/a?"},
		{text, `Get "https://registry/blob?verify=hunter2": timeout`, `": timeout`},
		{text, `Peer Passwords flag: could not parse "hunter2" as a base64 encoded string`, "as a base64"},
		{text, `exec: "DSN=hunter2": executable file not found`, "DSN="},
		{text, `FLAG: --manifest-url="https://a/hunter2"`, "--manifest-url="},
		{text, "yaml: unknown anchor 'hunter2' referenced", "referenced"},
		{text, "Command '['ipmitool', '-P', 'hunter2']' returned non-zero exit status 1.", "'ipmitool'"},
		{text, "HTTPS_PROXY=me:hunter2@10.0.0.1:3128", "@10.0.0.1:3128"},
		{text, "http://me:hun/hunter2@proxy", "@proxy"},
		{text, "Authorization: token hunter2 next", "next"},
		{text, "curl -sSu me:hunter2 x; docker login -u me -p hunter2 registry", "registry"},
		{text, "password: a&hunter2 --anonymous-auth=false", "--anonymous-auth=false"},
		{text, "Env:[]EnvVar{EnvVar{Name:DB,Value:hunter2,ValueFrom:nil,},}", "Name:DB"},
		{text, "EnvVar{Name:spring.db-url,Value:x}hunter2\n\thunter2,ValueFrom:nil,},Image:a", "Image:a"},
		{text, "EnvVar{Name:DB,Value:cut}hunter2\nnext line", "next line"},
		{text, "Image:a,Command:[redis],Args:[--requirepass a]hunter2],WorkingDir:/w", "Image:a"},
		{text, "Image:a,Command:[sh -c],Args:[set -e\n[ -f /a ] || redis --requirepass hunter2\n],WorkingDir:/w\nnext", "next"},
		{text, "Exec:&ExecAction{Command:[sh -c [ a ] && mysql -phunter2],},HTTPGet:nil", "ExecAction"},
		{text, `err="command 'mysqladmin -phunter2 shutdown' exited with 1: "`, "exited with 1"},
		{text, `cmd=["sh","-c","[ -f \"a\" ] || redis -a hunter2"] containerID="c"`, "cmd="},
		{text, `{"msg":"failed","cmd":["redis","-a","hunter2"]}`, "failed"},
		{text, `Message:Readiness probe failed: command timed out: \"redis -a hunter2\" timed out after 1s` + "\nnext", "next"},
		{text, `ExecSync for "1" with command [sh -c [ a ] || redis -a hunter2] and timeout 1`, "ExecSync"},
		{text, `output="command \"redis -a hunter2\" timed out"`, "output"},
		{text, `Exec lifecycle hook ([ctl add_user app hunter2]) for Container \"a\"`, "for Container"},
		{text, "Command:[],Args:[],WorkingDir:/w", "Command:[],Args:[],WorkingDir:/w"},
		{text, `"ExecSync cmd failed" cmd=["redis-cli","-a","hunter2"] containerID="c"`, "ExecSync cmd failed"},
		{text, "HTTPHeader{Name:X-Site,Value:hunter2,},},Port:80", "Port:80"},
		{text, `token=hunter2 failed to get secret: secrets "regcred" not found`, `secrets "regcred"`},
		{cni, `{"auth":{"user":"hunter2"},"useToken":true,"password":1234,"keys":null,"mtu":1450}`, `{"auth":{"[redacted]":"[redacted]"},"useToken":true,"password":"[redacted]","keys":null,"mtu":1450}`},
		{unit, `Environment="KUBE_PASSWORD=a hunter2" "X=$2y$10$hunter2" GOOGLEAPI=hunter2 GOGC=50`, "GOGC=50"},
		{unit, `Environment='LOGIN={"user":"me","pw":"hunter2"}' "B=a'hunter2" "PASSWORD=a\"hunter2" C=a"b c"hunter2 GOGC=50`, "GOGC=50"},
		{env, "KUBE_PW=hunter2\ndeclare -x PW=\"hunter2\"\nKUBE_LOG_LEVEL=\"--v=2\"", "--v=2"},
		{text, `err="invalid pod: &core.Secret{Data:map[string][]uint8{\"a\":[]uint8{hunter2}}}"`, "core.Secret"},
		{text, `invalid environment variable: contains null(\x00): "SEED=hunter2\x00"`, "SEED="},
		{text, `https://host/a?b=1\u0026sig=hunter2`, "https://host/a"},
		{env, `PASSWORD='a'"'"'hunter2'` + "\nexport HTTPS_PROXY=http://p:3128 LOGIN=hunter2", "http://p:3128"},
		{unit, `Environment='PW=a'"'"'hunter2' "B=a"'hunter2' GOGC=50`, "GOGC=50"},
		{unit, "PAT=hunter2\nGOGC=50", "GOGC=50"},
		{text, `controlPlane.certificateKey: Invalid value: "hunter2\n": decoding error`, "certificateKey"},
		{text, "Ignoring invalid environment assignment 'export PAT=hunter2': /etc/default/kubelet", "PAT="},
		{text, `err="Password:ab'hunter2" next`, `" next`},
		{env, "KUBELET_EXTRA_ARGS=\"--node-ip=10.0.0.5\nPW=\"hunter2\" # was hunter2\n# hunter2", "--node-ip=10.0.0.5"},
		{env, "export HTTP_PROXY=http://p:3128 HTTPS_PROXY=http://p:3128 PW=hunter2", "HTTPS_PROXY=http://p:3128"},
		{env, "HTTPS_PROXY=http://me:hunter2 hunter2@p", "@p"},
		{unit, `Environment="HTTP_PROXY=http://me:hunter2@192.0.2.1:3128" "SITE=hunter2"`, `[redacted]@192.0.2.1:3128" "SITE=[redacted]"`},
		{env, `KUBELET_EXTRA_ARGS="--provider-id=byoh://n/1 --manifest-url-header=X-Token:hunter2"`, `"--provider-id=byoh://n/1 --manifest-url-header=[redacted]`},
		{unit, "ExecStartPre=/bin/enrol --site=hunter2 --v=2 --config=/etc/a --node-labels=a=b", "--site=[redacted] --v=2 --config=/etc/a --node-labels=a=b"},
		{unit, "kubeadm join 192.0.2.1:6443 --site hunter2", "kubeadm join 192.0.2.1:6443 --site"},
		{cni, `{"tokens":{"hunter2":{"name":"hunter2","a":["/hunter2"]}},"name":"n","pin":12345678}`, `]}},"name":"n","pin":"[redacted]"}`},
		{unit, "[Service]\nEnvironment = PW=correct hunter2 \"B=hunter2\nPW=hunter2\nRestart=always", "Restart=always"},
		{text, "/etc/a.d/b.conf:2: Failed to resolve specifiers in PW=a%hunter2, ignoring", "b.conf:2: Failed to resolve"},
		{text, "/etc/a.d/b.conf:2: Invalid environment assignment, ignoring: hunter2", "Invalid environment assignment"},
		{text, `the bootstrap token "bcdef.hunter2hunter2hu" was not of the form`, "not of the form"},
		{env, "PASSWORD=\\\n  aHVhunter2MQ==\nLOGIN=\"svc HUNTERHUNTERHUNTER= hunter2=\"", "LOGIN=[redacted] [redacted] [redacted]"},
		{unit, "ExecStartPre=/usr/bin/env \"DB_PW=correct hunter2\" /bin/x --password a\\$hunter2 -c 'cd /x;A=hunter2'", "/usr/bin/env"},
		{unit, "VcLogin=hunter2\nEnv=PW=hunter2\nExecStartPre=PW=hunter2 /bin/x\nRestart=always # was hunter2", "Restart=always"},
		{unit, "SetCredential=a:user\\nhunter2 \\\n hunter2\nStandardInputText=hunter2\nEnvironmentFile=-/etc/a", "EnvironmentFile=-/etc/a"},
		{env, "PASS_PROXY=hunter2 HTTP_PROXY=http://p:3128;PW=hunter2 HTTPS_PROXY=p:3128:me:hunter2 https_proxy=http://me:hunter2%40p:1", "PASS_PROXY="},
		{env, "API_TOKEN=--hunter2 PW='$Uhunter2' http_proxy=http://p:3128@me:hunter2", "API_TOKEN="},
		{text, `err="parse \"https://bob:hunter2/x@m\": invalid port \":hunter2\" after host"`, "after host"},
		{text, `parse "https://bob:hunter2": invalid port ":hunter2" after host`, "after host"},
		{text, "https://robot$ci:hunter2/x@m redis://:a/hunter2@r https://r:5000/a", "https://r:5000/a"},
		{text, `couldn't parse as pod(Object 'apiVersion' is missing in '{\"env\":[{\"name\":\"A\",\"value\":\"hunter2\"}]}'), please check`, "'apiVersion' is missing"},
		{text, `patch {\"env\":[{\"name\":\"A\",\"value\":\"hunter2\"}]} {"name": "A", "value": "hunter2"} failed`, "failed"},
		{text, `{"auth":{"password":"hunter2","username":"u"}}`, `"username":"u"`},
		{text, "password={hunter2} failed to load credentials: password: hunter2 next", "next"},
		{unit, "ExecStartPre=/usr/bin/skopeo copy --src-creds=robot:hunter2 --dest-creds robot:hunter2 --all", "--all"},
		{text, "Args:[a\nrun 0.0.0.0:80],WorkingDir:,EnvVar{Name:DB,Value:P@hunter2,ValueFrom:nil\nnext", "next"},
		{text, `exec: "redis --requirepass hunter2": no such file; {Password:--hunter2 Auth:}`, "no such file"},
		{text, "x --requirepass=hunter2 --pw=hunter2 --oauth2-bearer=hunter2 --anonymous-auth --v=2", "--anonymous-auth --v=2"},
		{text, `err="exec: \"redis-cli -a hunter2\": executable file not found in $PATH"`, "redis-cli " + Mark + ": executable file not found"},
		{text, "'Kind' is missing in 'env:\n\t- name: A\n\t  value: hunter2\n\t'\nnext", "next"},
		{text, `{Username:u Password:a\\ hunter2 Auth: IdentityToken:}`, "Username:u"},
		{text, `err="bad:\nabcdef.hunter2hunter2hu" SECRET_KEY_BASE=hunter2 DBPASS=hunter2 PASSWORD_FILE=/etc/a`, "PASSWORD_FILE=/etc/a"},
		{text, "proxyconnect tcp: dial tcp: lookup hunter2.24: no such host", "no such host"},
		{text, "--proxy=http://me:/hunter2@proxy:3128 --header=Authorization:a@hunter2", "@proxy:3128"},
		{text, `duplicate name \"a\" in list: [{a { hunter2 [45 45]}}]`, "duplicate name"},
		{text, `invalid 'proxy-url' \"CORP\\me:hunter2 x@proxy\" for cluster`, "invalid 'proxy-url'"},
		{text, "StdinData:[" + strings.Repeat("104 ", 30) + "50] next", "StdinData:[" + Mark + "] next"},
		{text, "executable file `redis -a hunter2` not found in $PATH", "not found in $PATH"},
		{text, "+ DBPASS='hunter2!' curl -U me:hunter2 x", "curl"},
		{text, "password2=hunter2 auth.password_in = hunter2 next", "next"},
		{env, "SITE = hunter2\n", "SITE"},
		{text, "curl -u me:hunter2 http://host", "http://host"},
		{text, "DB_PASS='hunter2 hunter2' run", "run"},
		{text, "token: hunter2 --tls-private-key-file=/etc/k.key", "--tls-private-key-file=/etc/k.key"},
		{text, `token=hunter2 containerID="` + strings.Repeat("0a", 32) + `"`, strings.Repeat("0a", 32)},

		{cni, `{"type":"calico","policy":{"k8s_auth_token":"hunter2"},"kubernetes":{"kubeconfig":"/etc/cni/net.d/k"}}`, `"kubeconfig":"/etc/cni/net.d/k"`},
		{cni, `{"name":"n","site_licence":"hunter2","ipam":{"subnet":"10.244.0.0/16","v6":"fd00::/64"}}`, `"subnet":"10.244.0.0/16","v6":"fd00::/64"`},
		{cni, "{\"args\": [\n\"a\",\n \"hunter2\"], \"nested\": {\"cniVersion\": \"1.0.0\"}}", `"cniVersion": "1.0.0"`},
		{cni, `{"etcd_endpoints":"https://me:hunter2@etcd:2379","type":"x"}`, `"type":"x"`},
		{cni, `{"type":"x","blob":"{\"a\":\"hunter2\"}"}`, `"type":"x"`},
		{cni, `{"type":"x","torn":"hunter2`, `{"type":"`},
		{cni, `{"type":"x,"site":"hunter2","a":"b"}`, `{"type":"`},
		{cni, `{"type":"x","args":[{"name":"a"},"hunter2"]}`, `{"name":"a"}`},
		{cni, `{"type":"x", site: hunter2}`, `{"type":"`},
		{cni, `{"type":"x","db":"mysql://me:hunter2"}`, `"type":"x"`},
		{unit, `Environment="A=--v=2""SITE=hunter2" "NO_PROXY=a""SITE=hunter2" B=1`, "B=1"},
		{cni, `{"type":"x","password":"/hunter2/hunter2"}`, `"password"`},
		{cni, `{'type':'x','token':'hunter2'}`, `'type'`},

		{unit, "[Service]\nEnvironment=A=hunter2 KUBELET_X=--v=2\n", "KUBELET_X=--v=2"},
		{unit, "Environment=\"A=hunter2 hunter2\" \"NO_PROXY=a,b\"\n", `"NO_PROXY=a,b"`},
		{unit, "Environment=B=1 \\\n  A=hunter2\nRestartSec=10\n", "RestartSec=10"},
		{unit, "#Environment=A=hunter2\nCPUAccounting=true\n", "CPUAccounting=true"},
		{unit, "SetCredential=name:hunter2\nExecStart=/usr/bin/kubelet --v=2 $A\n", "ExecStart=/usr/bin/kubelet --v=2 $A"},
		{unit, "ExecStartPre=/bin/sh -c 'cd; A=hunter2 login --token hunter2'\n", "--token"},
		{env, "export Site=\"hunter2 hunter2\"\nKUBELET_EXTRA_ARGS=\"--node-labels=a=b --v=2\"\n", `"--node-labels=a=b --v=2"`},
		{env, "A=\"first\nhunter2\"\nKUBELET_EXTRA_ARGS=--v=2\n", "--v=2"},
		{env, "KUBE_TOKEN=hunter2\nPATH=/bin", "PATH=/bin"},
	} {
		if got := c.clean(&Redactor{}, c.in); strings.Contains(got, "hunter2") || !strings.Contains(got, c.kept) {
			t.Errorf("%s\nbecame\n%s\nwhich should have no secret, and keep %s", c.in, got, c.kept)
		}
	}
}

func TestASettingsSecretIsKnownWithoutItsName(t *testing.T) {
	var r Redactor
	r.CNIConfig(`{"apiKey":"first-secret","datastore":"kubernetes","auth":"true"}`)
	r.Variables("Environment=HTTP_PROXY=http://me:second-secret@proxy\n")
	const want = "[redacted] and [redacted] were refused by kubernetes: true"
	if got := r.Text("first-secret and second-secret were refused by kubernetes: true"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzNamedSecretNeverSurvives(f *testing.F) {
	f.Add("E1229 kubelet.go:1] ", " more")
	f.Fuzz(func(t *testing.T, before, after string) {
		if in := before + "\npassword=hunter2\n" + after; !strings.Contains(before+after, "hunter2") && strings.Contains(new(Redactor).Text(in), "hunter2") {
			t.Errorf("it survives in %q", in)
		}
	})
}

func TestProxysPasswordGoesWhateverItHolds(t *testing.T) {
	for _, user := range []string{"svc:/Zm9vSECRET", "svc@corp.com:Zm9v/SECRET", `CORP\svc:Zm9v/SECRET`, "svc:p@ss/SECRET", "Zm9v/SECRET", "svc:a SECRET", "svc:a'SECRET", "svc:p@ss SECRET"} {
		for _, scheme := range []string{"http://", ""} {
			url := scheme + user + "@proxy:3128"
			for _, got := range []string{
				new(Redactor).Variables(`HTTPS_PROXY="` + url + `"`),
				new(Redactor).Variables(`all_proxy = "` + url + `"`),
				new(Redactor).Variables("ALL_PROXY=" + strings.ReplaceAll(url, "@ss ", "")),
				new(Redactor).Variables(`Environment="HTTPS_PROXY=` + url + `"`),
				new(Redactor).Text(`Connection to "https://10.0.0.1" uses proxy "` + url + `".`),
			} {
				if strings.Contains(got, "SECRET") || !strings.Contains(got, "@proxy:3128") {
					t.Errorf("%s: %s", url, got)
				}
			}
		}
	}
}

func TestKnownSecretIsAlsoRemovedFromJSON(t *testing.T) {
	var r Redactor
	r.Know("hunter2&more")
	if got := r.Known(`"refused for hunter2\u0026more"`); strings.Contains(got, "hunter2") {
		t.Error(got)
	}
}

func TestSecretIsKnownAsALogWouldSpellIt(t *testing.T) {
	for setting, logged := range map[string]string{
		"ExecStartPre=/bin/sh -c '(login --token hunter2hunter2); true'": "hunter2hunter2",
		`Environment="PASSWORD=hunter%%2hunter"`:                         "hunter%2hunter",
		"HTTPS_PROXY=http://me:P@hunter2.hunter2#@proxy:3128":            "hunter2.hunter2",
	} {
		var r Redactor
		r.Variables(setting)
		if got := r.Text(logged + " has expired"); got != Mark+" has expired" {
			t.Error(got)
		}
	}
}

func TestQuoteLeavesOutAConfigThatAPluginRepeats(t *testing.T) {
	for in, want := range map[string]string{
		`config {\"cniVersion\":\"1.0.0\",\"site\":\"hunter2\",\"type\":\"a\",\"ipam\":{}} has no range`: "config [redacted] has no range",
		`{"type":"raid"}`: `{"type":"raid"}`,
		`netplugin failed: {"code":11,"msg":"try again"}`: `netplugin failed: {"code":11,"msg":"try again"}`,
	} {
		if got := new(Redactor).Quote(in); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestGeneratedPasswordAmongTheArgumentsNeverSurvives(t *testing.T) {
	const symbols = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!@#$%^&*-_=+.,;:()"
	random := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		password := "Q7"
		for range 6 + random.IntN(8) {
			password += string(symbols[random.IntN(len(symbols))])
		}
		for _, args := range [][]string{{"-P", password}, {"-p" + password}, {"--site=" + password}, {"SITE=" + password}, {"-c", "a -P '" + password + "' b"}} {
			var r Redactor
			r.KnowArguments(args)
			if got := r.Quote("['-P', '" + password + "'] has failed"); strings.Contains(got, password) {
				t.Errorf("%q: %s", args, got)
			}
		}
	}
}
