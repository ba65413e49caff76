package shop

import (
	"strings"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/browser"
	"voucherd/internal/testkit/rig"
)

func TestBuyersWaitForAUnitAndEnterADraw(t *testing.T) {
	d := startDemo(t)
	b := browser.Start(t, d.shopURL)
	waitForTheSofa(d, b)
	enterTheDraw(d, b)
}

func waitForTheSofa(d *demo, b *browser.Tab) {
	sofa := d.voucherID("sofa")
	ann := d.signIn("Ann")
	var annsOrder string

	b.Step("a buyer who is too late is offered the list", func(t *testing.T, b *browser.Tab) {
		cy := d.signIn("Cy")
		cyPresses := cy.buyButton(sofa)
		annsOrder = ann.buy(sofa)
		rig.Mentions(t, cyPresses().html, "None is left right now", "Join the waiting list")

		signIn(b, "Bob")
		b.Click("The last sofa on Friday")
		b.See("#offer", "Sold out")
		b.Review("sold-out")
		b.Click("Join the waiting list")
		b.See("#entry", "You are number 1")
		rig.Mentions(t, cy.press("/vouchers/"+sofa+"/enter").html, "You are number 2")
		b.Click("Give up my place")
		b.Click("Join the waiting list")
		b.See("#entry", "You are number 2")
		b.Review("waiting")
		cy.press("/vouchers/" + sofa + "/leave")
		b.See("#entry", "You are number 1")
	})
	b.Step("a cancelled unit goes to the first in line", func(t *testing.T, b *browser.Tab) {
		rig.Mentions(t, ann.press(annsOrder+"/cancel").html, "Cancelled")
		b.See("#entry", "Your turn has come", "Waiting for payment")
		b.Review("turn")
		b.Click("My vouchers")
		b.See("#messages", "you were picked for The last sofa on Friday")
		b.Click("Go to payment")
		b.Click("Pay €14.00")
		b.Click("Pay")
		b.See("#order", "Ready to use")
		readCode(d, b, sofa)
	})
}

func enterTheDraw(d *demo, b *browser.Tab) {
	premiere := d.voucherID("premiere")
	sale := "/vouchers/" + premiere
	dee := d.signIn("Dee")

	b.Step("two enter the draw", func(t *testing.T, b *browser.Tab) {
		b.Open(sale)
		b.See(".clock", "Draw in 2:")
		b.Review("draw-open")
		b.Click("Enter the draw")
		b.See("#entry", "You are in the draw", "Your ticket is")
		rig.Mentions(t, dee.press(sale+"/enter").html, "You are in the draw")
		b.See("#figures", "2 in the draw")
		b.Review("draw-entered")
	})
	b.Step("one wins and one waits", func(t *testing.T, b *browser.Tab) {
		d.api.DrawSoon(premiere)
		b.Click("How the draw was held")
		b.See("#draw", "Tickets in the draw: 2", "voucherd draw verify")
		var winner string
		testkit.Eventually(t, "one to win and the other to be first in line", func() bool {
			bobSees, deeSees := b.Text("#entry"), dee.get(sale).html
			switch {
			case strings.Contains(bobSees, "You have won") && strings.Contains(deeSees, "You are number 1"):
				winner = "Bob"
			case strings.Contains(deeSees, "You have won") && strings.Contains(bobSees, "You are number 1"):
				winner = "Dee"
			}
			return winner != ""
		})

		signIn(b, winner)
		b.Open(sale)
		b.Click("How the draw was held")
		b.Review("draw-won")
		b.Click("See your order")
		b.See("#order", "A night at the premiere", "Ready to use")
		readCode(d, b, premiere)
		b.Click("My vouchers")
		b.See("#messages", "A night at the premiere")
		b.See("#orders", "A night at the premiere")
		b.Review("mine-won")
	})
}
