from motionsim import DotField, FilterBank
from observers import Trials, fit, recover, sweep


def test_objects_print_briefly_and_escape_labels_in_a_notebook(trials, dot_bank):
    named = Trials(trials.table.assign(subject="<b>"))
    shown = {
        "dots.speed = 2.8": DotField(),
        "filters.pooling = full": FilterBank(),
        "1,000 stimuli": dot_bank,
        "2,000 trials": named,
        "log_likelihood": fit("sensory", named),
        "resultant_length": sweep({"dots.speed": [1]}, samples=100),
        "generating": recover("sensory", named, repeats=1),
    }
    for expected, thing in shown.items():
        assert expected in str(thing) and len(str(thing)) < 1000
        assert expected in thing._repr_html_() and "<b>" not in thing._repr_html_()
