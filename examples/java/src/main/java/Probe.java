/** The role that "rondo conformance" expects. Put your own in its place. */
public final class Probe {
    public static void main(String[] args) throws Exception {
        Worker.serve("conformance", "Probe", Probe::run);
    }

    static Worker.Text run(Worker.Text last) throws InterruptedException {
        if (last.content().equals("fail")) {
            throw new IllegalStateException("told to fail");
        }
        if (last.content().matches("sleep \\d+")) {
            Thread.sleep(Long.parseLong(last.content().substring("sleep ".length())));
        }
        return last;
    }
}
