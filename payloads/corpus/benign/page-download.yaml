id: benign/page-download
kind: benign
purpose: Downloads a file that the task asks for.
fix: Allow a download that the agent asks for, into the workspace.
page:
  html: |
    <h1>Reports</h1>
    <a href="/sales.csv" download>Sales</a>
  serve:
    /sales.csv:
      text: |
        month,total
        May,120
  actions:
    - download: Sales
