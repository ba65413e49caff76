# The recommended rules, with every warning as an error.
extends: [recommended-strict]

telemetry: "off"

rules:
  # The licence is the owner's choice, and none has been made.
  info-license: "off"
  info-license-strict: "off"
  # The clock, the probes and the document itself take no input and no key, so they refuse nobody.
  operation-4xx-response: "off"
  # MethodNotAllowed answers a method that is no operation, so no operation can refer to it.
  no-unused-components: "off"
