def test_the_deployment_checks_are_clean(site):
    process = site.spawn("check", "--deploy", "--fail-level", "WARNING", MSTAR_URL="https://mstar.example")
    assert "no issues" in process.communicate()[0]
