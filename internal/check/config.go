package check

// Config is the agent's own settings.
const (
	Config Name = "config"

	ConfigInvalid  Reason = "ConfigInvalid"
	ProviderNotSet Reason = "ProviderNotSet"
)

var configCheck = Definition{
	Name: Config, Required: ForEveryJoin | AlwaysEnforced, History: HistoryOfChanges,
	explains: func(_, effect Check) bool { return effect.Reason == NotChecked },
	reasons: map[Reason]reasonDefinition{
		ConfigInvalid:  {remedy: "Correct the key that the message names, and confirm with `nodegate validate`."},
		ProviderNotSet: {remedy: "Set providerID.provider: byoh on a BYOH host. If no ID is wanted, set it to none."},
	},
}
