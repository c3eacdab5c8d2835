package check

// Config is the agent's own settings.
const Config Name = "config"

var configCheck = Definition{
	Name: Config, Required: ForEveryJoin | AlwaysEnforced, History: HistoryOfChanges,
	explains: func(_, effect Check) bool { return effect.Reason == NotChecked },
}

// The reasons of Config.
var (
	ConfigInvalid = Config.reason("ConfigInvalid",
		"The config does not load.",
		"Correct the key that the message names, and confirm with `nodegate validate`.")
	ProviderNotSet = Config.reason("ProviderNotSet",
		"The config names no provider, so a Node gets no ID from nodegate.",
		"Set providerID.provider: auto, or name the host's provider. If no ID is wanted, set it to none.")
)
