package ordering

// A worker takes a turn, a bulk slot and a gate or log slot, in that order, and each only if it needs one.

// awaitTurn holds back a warm inbox while many others call the gate.
func (in *inbox) awaitTurn() {
	if in.warm {
		in.heldTurn = in.admission.turns.await()
	}
}

func (in *inbox) endTurn() {
	if in.heldTurn != nil {
		in.heldTurn()
		in.heldTurn = nil
	}
}

func (in *inbox) awaitGateSlot() { in.awaitSlot(in.admission.gateSlots) }
func (in *inbox) awaitLogSlot()  { in.awaitSlot(in.admission.logSlots) }

// awaitSlot gives up any slot that is held, and blocks a cold inbox until it has one of these.
func (in *inbox) awaitSlot(slots chan struct{}) {
	in.releaseSlot()
	if !in.warm {
		slots <- struct{}{}
		in.heldSlot = slots
	}
}

func (in *inbox) releaseSlot() {
	if in.heldSlot != nil {
		<-in.heldSlot
		in.heldSlot = nil
	}
}

// awaitBulkSlot comes before the other slots, so that none of them is held while it waits.
func (in *inbox) awaitBulkSlot() {
	if !in.holdsBulkSlot {
		in.admission.bulkSlots <- struct{}{}
		in.holdsBulkSlot = true
	}
}

func (in *inbox) releaseBulkSlot() {
	if in.holdsBulkSlot {
		<-in.admission.bulkSlots
		in.holdsBulkSlot = false
	}
}
