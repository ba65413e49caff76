package pairing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// Purpose says what a command may do about a log that is not the one that its followers name.
type Purpose int

const (
	// Use takes only a log that has been offered.
	Use Purpose = iota
	// Recover also takes a log that is missing or empty.
	Recover
	// Import also takes a log that the deployment has abandoned.
	Import
)

// relation is how a follower's stamp relates to the log's.
type relation int

const (
	// blank follows no log, or is left out.
	blank relation = iota
	// paired follows this log.
	paired
	// behind follows an earlier log of the deployment, as a Postgres does that was down at the move.
	behind
	// ahead has left this log for another of the deployment.
	ahead
	// stranger is of another deployment, unless an import has given this one a new log.
	stranger
)

// judge decides whether the stores of a survey belong together. It writes nothing.
type judge struct {
	*survey
	name, formerName string
	address          string
	purpose          Purpose
	// runningOn is the identity of the log that a running command has been using. It is empty at the start.
	runningOn string
}

func (j *judge) relationOf(f *followerView) relation {
	switch {
	case f == nil || f.isBlank():
		return blank
	case f.follows.Log == j.log.status.Identity:
		return paired
	case f.follows.Deployment != cmp.Or(j.log.stamp.Deployment, j.log.status.Identity):
		return stranger
	case f.follows.Generation < j.log.stamp.Generation:
		return behind
	default:
		return ahead
	}
}

// decide returns a *Refusal, or the error of a store, or nil.
func (j *judge) decide(ctx context.Context) error {
	if err := cmp.Or(j.checkNames(), j.checkImportFinished(), j.checkLoss(), j.checkFollowersAgree(), j.checkFirstName()); err != nil {
		return err
	}
	moving := j.moving()
	for _, f := range moving {
		if err := j.checkMove(ctx, f); err != nil {
			return err
		}
	}
	for _, f := range moving {
		if err := checkIdle(ctx, f); err != nil {
			return err
		}
	}
	return nil
}

// moving lists the followers that would have to leave another log for this one.
func (j *judge) moving() []*followerView {
	return slices.DeleteFunc(j.followers(), func(f *followerView) bool {
		relation := j.relationOf(f)
		return relation != ahead && relation != stranger
	})
}

func (j *judge) checkNames() error {
	if !j.acceptsName(j.log.stamp.Name) {
		return wrongName(theLog, j.log.stamp.Name, j.name)
	}
	for _, f := range j.followers() {
		if !j.acceptsName(f.follows.Name) {
			return wrongName(f.name, f.follows.Name, j.name)
		}
	}
	return nil
}

func (j *judge) acceptsName(name string) bool {
	return name == "" || name == j.name || name == j.formerName
}

// checkFirstName keeps a new deployment from putting its name on the log of an unnamed one.
func (j *judge) checkFirstName() error {
	names := j.name != "" && j.log.stamp.Name == "" && j.log.hasEvents
	vouched := j.log.stamp.OfferedToGate || j.relationOf(j.gate) != blank || j.relationOf(j.postgres) != blank
	if names && !vouched && j.purpose != Import {
		return unvouchedLog(j.name)
	}
	return nil
}

// checkImportFinished postpones the verdict during an import: half a log does not show whose it is.
func (j *judge) checkImportFinished() error {
	if j.purpose == Import {
		return nil
	}
	return j.log.status.Usable()
}

// checkLoss refuses a missing or empty log if a follower shows that the deployment has had another, or events.
func (j *judge) checkLoss() error {
	if j.log.hasEvents || j.log.stamp.MayBeEmpty || j.purpose != Use {
		return nil
	}
	for _, f := range j.followers() {
		relation := j.relationOf(f)
		if len(f.traces) > 0 || relation == ahead || relation == stranger {
			return lostLog(f.name, j.log.store == nil)
		}
	}
	return nil
}

// checkFollowersAgree refuses a gate and a Postgres of different deployments beside an empty log. That log
// has no events to compare them with, and a recovery would mix the two.
func (j *judge) checkFollowersAgree() error {
	if j.log.hasEvents || j.relationOf(j.gate) != stranger || j.relationOf(j.postgres) != stranger {
		return nil
	}
	ofGate, ofPostgres := j.gate.stored.Deployment, j.postgres.stored.Deployment
	if ofGate != "" && ofPostgres != "" && ofGate != ofPostgres {
		return followersDiffer()
	}
	return nil
}

// checkMove decides whether a follower may leave the log that it follows for this one.
func (j *judge) checkMove(ctx context.Context, f *followerView) error {
	if j.relationOf(f) == ahead {
		return j.checkEarlierLog(f)
	}
	invited := j.isOfferedTo(f) || j.purpose != Use && j.isUnclaimed()
	// Release 209bf82 left no stamps, and neither does a backup from its time.
	mayProve := j.log.stamp.Deployment == "" && (f.stored.Log == "" || j.replacesLogOf(f))
	switch {
	case !invited && !mayProve:
		return anotherDeployment(f.name)
	case invited && (!j.log.hasEvents || j.log.status.Importing):
		return nil
	}
	kinship, err := kinshipOf(ctx, j.log.store, f)
	switch {
	case err != nil:
		return err
	case kinship == related:
		return nil
	case j.isOfferedTo(f) && (kinship == sameIDs || f == j.postgres && len(f.traces) == 0):
		return nil
	case f != j.gate || !j.acceptsUnprovenGate():
		return anotherDeployment(f.name)
	case kinship == conflicting:
		return j.checkPostgresOverrulesGate(ctx)
	}
	return nil
}

// checkPostgresOverrulesGate accepts a log that conflicts with the gate if it shares history with Postgres.
// A backup from before a recovery does that: the gate has the repair as the voucher's first event, while
// Postgres still has the first orders.
func (j *judge) checkPostgresOverrulesGate(ctx context.Context) error {
	if j.relationOf(j.postgres) != blank {
		if kinship, err := kinshipOf(ctx, j.log.store, j.postgres); err != nil || kinship == related {
			return err
		}
	}
	return anotherDeployment(theGate)
}

// checkEarlierLog decides on a log that the deployment has had before, or on a copy of its present one.
func (j *judge) checkEarlierLog(f *followerView) error {
	isCopy := f.follows.Generation == j.log.stamp.Generation
	isRefilled := j.purpose == Import || j.purpose == Recover && !j.log.hasEvents
	if isCopy || isRefilled || j.replacesLogOf(f) || j.isOfferedTo(f) {
		return nil
	}
	return abandonedLog(f.name)
}

// replacesLogOf says that this log has been restored in the place of the follower's, and is not an
// abandoned one. A starting command compares addresses. A running one compares with the log that it has
// been using, since the address may lead elsewhere by now while its connection lasts.
func (j *judge) replacesLogOf(f *followerView) bool {
	if j.runningOn != "" {
		return f.follows.Log == j.runningOn
	}
	return f.follows.Address != "" && f.follows.Address == j.address
}

func (j *judge) isOfferedTo(f *followerView) bool {
	if f == j.gate {
		return j.log.stamp.OfferedToGate
	}
	return j.log.stamp.OfferedToPostgres
}

// isUnclaimed says that no deployment has stamped the log. It is also true of the empty log that a start
// has made and stamped while its gate was flushed and Postgres was down.
func (j *judge) isUnclaimed() bool {
	return j.log.stamp.Deployment == "" || !j.log.hasEvents && j.relationOf(j.gate) == paired
}

// acceptsUnprovenGate says whether to accept a gate that shares no event with the log, as when it holds only
// vouchers that are newer than a backup. Postgres keeps every voucher, so the gate passes if it is of the
// same deployment as Postgres. Without Postgres, the log must have been offered to it.
func (j *judge) acceptsUnprovenGate() bool {
	if j.relationOf(j.postgres) == blank {
		return j.log.stamp.OfferedToGate
	}
	return j.postgres.follows.Deployment == j.gate.follows.Deployment
}

func checkIdle(ctx context.Context, f *followerView) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	switch used, err := f.store.InUse(ctx); {
	case err != nil:
		return fmt.Errorf("ask %s whether it is in use: %w", f.name, err)
	case used:
		return inUse(f.name)
	}
	return nil
}

// wantedLogStamp is the stamp that the log gets when the stores are paired. It keeps an offer to Postgres,
// which stampAll clears once Postgres has taken its own stamp.
func (j *judge) wantedLogStamp() logStamp {
	want := j.log.stamp
	if j.purpose == Recover && !j.log.hasEvents {
		want.OfferedToPostgres, want.MayBeEmpty = true, true
	}
	want.MayBeEmpty = want.MayBeEmpty && !j.log.hasEvents
	want.OfferedToGate = false
	want.Name = j.name
	want.Generation = max(want.Generation, 1)
	for _, f := range j.followers() {
		want.Deployment = cmp.Or(want.Deployment, f.follows.Deployment)
		want.Generation = max(want.Generation, f.follows.Generation)
	}
	want.Address = cmp.Or(want.Address, j.address)
	for _, f := range j.moving() {
		want.Address = j.address
		want.Generation = max(want.Generation, f.follows.Generation+1)
	}
	if j.relationOf(j.gate) == stranger {
		want.Deployment = j.gate.follows.Deployment
	}
	want.Deployment = cmp.Or(want.Deployment, j.log.status.Identity)
	return want
}
