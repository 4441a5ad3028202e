"""Arrow's JDBC driver, which `make java` fetches, against the server. The checks are in JdbcChecks.java."""

from test_count_schools import ROOT, run, serve

DRIVER = ROOT / "build-jdbc/flight-sql-jdbc-driver.jar"
JAVA = ["java", "--add-opens=java.base/java.nio=ALL-UNNAMED", "-Duser.timezone=UTC", "-cp", DRIVER]


def test_a_jdbc_program_runs():
    with serve(flight=True) as server:
        url = server.flight_url.replace("grpc:", "jdbc:arrow-flight-sql:") + "/?useEncryption=false"
        done = run(*JAVA, ROOT / "tests/java/JdbcChecks.java", url)
    assert (done.returncode, done.stdout) == (0, "ok\n"), done.stderr
