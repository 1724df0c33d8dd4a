import inspector


def test_a_tracked_run_opens_in_place(visit, tiny_folder):
    result = inspector.track(tiny_folder, [("ab", "cd")], base=tiny_folder)
    run_id = inspector.SavedRuns().save(result, "my run")
    assert "Ranks first" not in (visitor := visit("saved")).text
    assert "Ranks first" in visitor.set(**{f"open_{run_id}": True}).text
