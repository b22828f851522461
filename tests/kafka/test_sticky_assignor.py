from hypothesis import given
from hypothesis import strategies as st

from crawlpipe.kafka.consume.sticky_assignor import Claims, assign_partitions

some = st.frozensets(st.integers(0, 20))


def owning(shares):
    return {member: Claims(frozenset(share), frozenset(share)) for member, share in shares.items()}


@given(st.integers(0, 16), st.dictionaries(st.text("abc"), st.builds(Claims, some, some), min_size=1))
def test_whatever_is_claimed_each_partition_has_one_owner_and_shares_are_even(count, members):
    shares = assign_partitions(range(count), members).values()
    assert sorted(partition for share in shares for partition in share) == list(range(count))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


@given(st.integers(1, 40), st.integers(1, 8))
def test_a_join_moves_partitions_only_to_the_newcomer(count, workers):
    before = assign_partitions(range(count), {f"m{n}": Claims() for n in range(workers)})
    after = assign_partitions(range(count), owning(before) | {"a newcomer": Claims()})
    assert all(set(after[member]) <= set(share) for member, share in before.items())


def test_a_restarted_worker_gets_back_the_partitions_that_its_disk_holds():
    before = assign_partitions(range(12), dict.fromkeys("abc", Claims()))
    without = assign_partitions(range(12), owning({member: before[member] for member in "ac"}))
    after = assign_partitions(range(12), owning(without) | {"z": Claims(stored=frozenset(before["b"]))})
    assert all(set(before[member]) <= set(without[member]) for member in "ac")
    assert sorted(after["z"]) == sorted(before["b"])
