// Package logfile moves a log to and from JSON Lines, backs it up into a folder, and audits it.
//
// A file has one event a line, exactly as the log stores it, and ends with {"end":true,"events":N}
// so that a cut-off file is noticed. Events are known by voucher and version, never by position, so
// files and logs of either broker can be compared and joined.
//
// Every job sorts its events through temporary files and then takes one voucher at a time. So its
// memory holds little more than a few hashes for each order of the largest voucher.
package logfile
