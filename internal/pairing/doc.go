// Package pairing keeps a command from using stores that do not belong together.
//
// The log, the gate and Postgres each carry a stamp. The gate and Postgres are the log's followers:
// their stamps name the log that they were filled from. A follower without a stamp is judged by its
// content, and adopted if it has none. A follower moves to another log only if an import or a
// recovery has offered that log, their contents agree, and no instance is using the log that it
// leaves. Each move raises the generation in the stamps, so an abandoned log has a lower one than its
// former followers.
//
// Stamps are written to the log first and read from it last, and commands that start together
// derive the same ones. So there is no lock, and the next command ends what a crash has left half done.
//
// survey.go reads the stores, judge.go has the rules, and [Guard] applies them while a command runs.
package pairing
