"""`python -m mutants [WORD...]` scores each bug, or those whose identifiers hold a WORD. It fails if one survives."""

import sys

from mutants import accuracy, campaign, switches
from ptformat_conformance.model.corpus import frozen_corpus


def main(words: list[str]) -> int:
    chosen = [name for name in switches.all_bugs() if not words or any(word in name for word in words)]
    if not chosen:
        sys.exit(f"no bug's identifier holds {' or '.join(words)}")
    corpus = frozen_corpus()
    cases, effects = corpus.cases(), {}
    with campaign.started(cases) as scoring:
        print(f"Without a bug, the loader passes {len({case for case, _ in scoring.passed})} of {len(cases)} cases.\n")
        print(f"{'bug':72} {'cases':>5}  first case")
        for identifier in chosen:
            effects[identifier] = scoring.examine(identifier)
            caught = effects[identifier].cases()
            print(f"{identifier:72} {len(caught):5}  {caught[0] if caught else 'SURVIVED'}", flush=True)
    survivors = [name for name, effect in effects.items() if not effect.changed]
    blatant = [name for name, effect in effects.items() if not effect.reads_state_dict]
    counts = {
        "planted": len(effects),
        "caught": len(effects) - len(survivors),
        "caught at the tensors level": sum(bool(effect.cases("tensors")) for effect in effects.values()),
        "caught by the core profile": sum(
            any(corpus.case(case).profile == "core" for case in effect.cases()) for effect in effects.values()
        ),
        "caught by one case only": sum(len(effect.cases()) == 1 for effect in effects.values()),
        "never raise an error": sum(effect.silent for effect in effects.values()),
    }
    print("", *(f"{count:5} {what}" for what, count in counts.items()), sep="\n")
    print("", *(f"{share:5} {what}" for what, share in accuracy.figures(effects, scoring.passed)), sep="\n")
    for name in survivors:
        print(f"error: no case catches {name}")
    for name in blatant:
        print(f"error: {name} is too blatant to count: it fails {campaign.PLAIN_STATE_DICT}")
    return 1 if survivors or blatant else 0


sys.exit(main(sys.argv[1:]))
