package pairing

import (
	"errors"
	"fmt"
)

const theLog = "the log"

// Refusal says why the stores must not be used together.
type Refusal struct {
	Problem, Fix string

	// store is the one whose stamp or content has shown the problem.
	store string
	cause cause
}

type cause int

const (
	causeName cause = iota
	causeLoss
	causeStranger
	causeAbandoned
	causeInUse
)

func (r *Refusal) Error() string { return r.Problem + ". " + r.Fix }

// IsRefusal says whether an error is a verdict on the stores, which trying again will not change.
func IsRefusal(err error) bool {
	_, refused := errors.AsType[*Refusal](err)
	return refused
}

// IsLoss says whether an error is the refusal of a log that is missing or empty.
func IsLoss(err error) bool { return hasCause(err, causeLoss) }

func hasCause(err error, cause cause) bool {
	refusal, refused := errors.AsType[*Refusal](err)
	return refused && refusal.cause == cause
}

var flagsOf = map[string]string{theLog: "--nats or --log-redis", theGate: "--redis", thePostgres: "--postgres"}

var howToClear = map[string]string{theGate: "`FLUSHDB` in the gate's Redis database", thePostgres: "`DROP SCHEMA voucherd CASCADE` in Postgres"}

func wrongName(store, name, given string) error {
	command := "no --deployment"
	if given != "" {
		command = "--deployment " + given
	}
	return &Refusal{
		store: store, cause: causeName,
		Problem: fmt.Sprintf("%s belongs to the deployment %s, and this command has %s", store, name, command),
		Fix:     fmt.Sprintf("Check %s. If you mean that deployment, give --deployment %s.", flagsOf[store], name),
	}
}

func unvouchedLog(name string) error {
	return &Refusal{
		store: theLog, cause: causeName,
		Problem: fmt.Sprintf("the log has events and no name, and neither the gate nor Postgres shows that it belongs to %s", name),
		Fix:     "Check " + flagsOf[theLog] + ". If the log is this deployment's own, run `voucherd reconcile` once without --deployment.",
	}
}

func lostLog(witness string, missing bool) error {
	state := "the log is empty"
	if missing {
		state = "there is no log"
	}
	return &Refusal{
		store: witness, cause: causeLoss,
		Problem: fmt.Sprintf("%s, but %s has been used with one", state, witness),
		Fix: "Check " + flagsOf[theLog] + ", and " + flagsOf[witness] + ". If the log is lost, restore it with `voucherd log import` or `nats backup restore stream`; " +
			"or recover what the gate and Postgres remember with `voucherd reconcile --recover`; " +
			"or give up every voucher and order and start anew: stop all instances, and run " + howToClear[theGate] + " and " + howToClear[thePostgres] + ".",
	}
}

func anotherDeployment(store string) error {
	return &Refusal{
		store: store, cause: causeStranger,
		Problem: fmt.Sprintf("the log and %s belong to different deployments", store),
		Fix: fmt.Sprintf("Check %s, and %s. If both are right and nothing needs what %s holds, run %s, and it is filled from this log.",
			flagsOf[theLog], flagsOf[store], store, howToClear[store]),
	}
}

func followersDiffer() error {
	return &Refusal{
		store: theGate, cause: causeStranger,
		Problem: "the gate and Postgres belong to different deployments",
		Fix:     "Check --redis and --postgres.",
	}
}

func abandonedLog(witness string) error {
	return &Refusal{
		store: witness, cause: causeAbandoned,
		Problem: fmt.Sprintf("this log has been abandoned: %s has moved to another since", witness),
		Fix:     "Check --broker, and " + flagsOf[theLog] + ". To go back to this log, fill it with `voucherd log import`.",
	}
}

func inUse(store string) error {
	return &Refusal{
		store: store, cause: causeInUse,
		Problem: fmt.Sprintf("a running instance is using %s with another log", store),
		Fix:     "Check --broker, and " + flagsOf[theLog] + ". To move the deployment to this log, stop its instances first.",
	}
}
