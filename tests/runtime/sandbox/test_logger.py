import pytest

from tests.runtime.sandbox.test_sandbox import read


@pytest.mark.parametrize(
    ("call", "line"),
    [
        ("debug('100%')", "100%"),
        ("debug(text='a')", "a"),
        ("info(msg='a')", "a"),
        ("info('%s of %d', 'one', 2)", "one of 2"),
        ("info('%(n)s', {'n': 1})", "1"),
        ("info('%s', {'n': 1})", "{'n': 1}"),
        ("info('found', 3)", "found 3"),
        ("info('%d', 'a')", "%d a"),
        ("warning('a', exc_info=True)", "a\nKeyError: 'k'"),
        ("warning('a', exc_info=ValueError('v'))", "a\nValueError: v"),
        ("error('a', extra={'n': 1}, stack_info=True, stacklevel=2)", "a"),
        ("exception('a %s', 1)", "a 1\nKeyError: 'k'"),
        ("exception('a', exc_info=False)", "a"),
        ("critical('a')", "a"),
        ("log('a')", "a"),
        ("log('a %s', 1)", "a 1"),
        ("log(7)", "7"),
        ("log(20, 'a %s', 1)", "a 1"),
        ("log(level=20, msg='a')", "a"),
        ("log(20, msg='a')", "a"),
        ("getChild('part').info('a')", "a"),
    ],
)
def test_the_logger_takes_a_standard_loggers_calls(call, line):
    assert read(f"try:\n    {{}}['k']\nexcept KeyError:\n    self.toolkit.logger.{call}\nreturn ''").logs == (line,)


def test_exc_info_adds_nothing_where_there_is_no_exception():
    assert read("self.toolkit.logger.warning('a', exc_info=True)\nreturn ''").logs == ("a",)
