// Package chaos is the fault suite. It has tests only.
//
// A run starts real servers and voucherd processes, lets clients trade while faults strike, and
// records every answer. A dozen shoppers and three tills trade all the time, and a crowd of hundreds
// rushes one voucher in rounds. Then the run heals everything and audits the answers against the log
// and Postgres, with a model of its own that shares no rule with the product.
//
// The seed fixes the sequence of faults and the clients' dice. It cannot fix how the processes
// interleave, so a failure may take several runs of its seed to show again.
package chaos
