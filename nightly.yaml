# What `hil nightly` flies, and so what `hil gate` requires. See docs/nightly.md.
scenarios: [scenarios]
rigs: [sim]
references: references   # outside reports/, so that accepting one is a commit
