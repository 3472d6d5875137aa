"""What a component needs and what it offers."""

from prefrl.base.errors import InputError
from prefrl.data.declarations import Need, Offer
from prefrl.registry.blaming import blaming
from prefrl.registry.loading import Entry, default_registry


def needs(component: object) -> frozenset[Need]:
    """What a component declares that it needs."""
    with blaming("component", component):
        return frozenset(map(Need, getattr(component, "needs", ())))


def offers(learner: object) -> frozenset[Offer]:
    """What a learner declares that it offers."""
    with blaming("learner", learner):
        declared = set(map(Offer, getattr(learner, "offers", ())))
    return frozenset(declared if Offer.CONTINUOUS in declared else {*declared, Offer.TABULAR})


def learners_with(offer: Offer) -> list[Entry]:
    """The installed learners whose classes offer this, prefrl's own first."""
    found = [
        entry
        for entry in default_registry().entries
        if entry.kind == "learner"
        and not isinstance(getattr(entry.factory, "offers", ()), property)
        and offer in offers(entry.factory)
    ]
    return sorted(found, key=lambda entry: entry.package != "prefrl")


def learner_for(role: Offer, purpose: str) -> Entry:
    """The learner that fills a role, which is needed for `purpose`."""
    if found := learners_with(role):
        return found[0]
    raise InputError(f"No installed learner can {purpose}. Is a plugin switched off?")
