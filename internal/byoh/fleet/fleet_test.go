package fleet

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"nodegate/internal/kube"
)

func byoHost(name, status, reason, message string, age time.Duration) string {
	return fmt.Sprintf(`{"metadata": {"namespace": "a", "name": %q}, "status": {"machineRef": {"namespace": "a", "name": "infra-%[1]s"},
		"conditions": [{"type": "NodegateReady", "status": %q, "reason": %q, "message": "%s", "lastTransitionTime": %q}]}}`,
		name, status, reason, message, time.Now().Add(-age).Format(time.RFC3339))
}

func list(t *testing.T, machines int) (Fleet, string) {
	t.Helper()
	pages := map[string]string{
		"": `{"metadata": {"continue": "2"}, "items": [{"metadata": {"namespace": "a", "name": "silent"}},` +
			byoHost("fine", "True", "OK", "Released: nothing is held", 72*time.Hour) + "," +
			byoHost("odd", "False", "FromTheFuture", `\u001b[2Jsome\nwords`, -time.Hour) + "]}",
		"2": `{"items": [` + byoHost("newer", "False", "Timeout", "HoldingRegistration: slow", 20*time.Minute) + "," +
			byoHost("older", "False", "Timeout", "HoldingRegistration: down. Remedy: Mend it. (providerID byoh://older/1)", 30*time.Minute) + "]}",
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/byohosts") && r.URL.Query().Has("limit") {
			fmt.Fprint(w, pages[r.URL.Query().Get("continue")])
			return
		}
		w.WriteHeader(machines)
		fmt.Fprint(w, `{"items": [{"metadata": {"namespace": "a", "name": "machine"}, "spec": {"providerID": "byoh://fine/2", "infrastructureRef": {"kind": "ByoMachine", "name": "infra-fine"}}}]}`)
	}))
	defer server.Close()
	client, _ := kube.RESTClient(rest.Config{Host: server.URL})
	fleet, err := Scope{Client: client}.Read(t.Context()).Fleet()
	if err != nil {
		t.Fatal(err)
	}
	return fleet, fleet.Text(false)
}

func TestHeldHostsComeFirst(t *testing.T) {
	const want = `NAMESPACE  HOST    PHASE                REASON         FOR  MACHINE      PROVIDERID
a          older   HoldingRegistration  Timeout        30m  infra-older  byoh://older/1
a          newer   HoldingRegistration  Timeout        20m  infra-newer  -
a          odd     Unknown              FromTheFuture  0s   infra-odd    -
a          silent  Unknown              NotReported    -    -            -
a          fine    Released             OK             3d   machine      byoh://fine/2

Timeout on older and 1 more: down
  remedy: Mend it.

FromTheFuture on odd: [2Jsome words

Total 5: 2 held, 1 faulty, 1 not reported, 1 OK.
`
	if _, got := list(t, http.StatusOK); got != want {
		t.Error(got)
	}
}

func TestHostsAreListedWithoutTheRightToListMachines(t *testing.T) {
	if fleet, text := list(t, http.StatusForbidden); fleet.Warning == "" || !strings.Contains(text, "infra-fine") {
		t.Error(fleet.Warning, text)
	}
}
