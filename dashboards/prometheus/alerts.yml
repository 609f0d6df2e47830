# Alerts for Taskward daemons. `promtool test rules alerts.test.yml` tests them.
groups:
  - name: taskward
    rules:
      - alert: TaskwardDown
        expr: up{job="taskward"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Taskward on {{ $labels.instance }} does not answer"
          description: "Running tasks go on, but nothing is queued or delivered. Read the daemon's log, and start it again."

      - alert: TaskwardSlotsNearlyFull
        expr: taskward_tasks_running / taskward_slots_limit >= 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the slots on {{ $labels.instance }} are taken"
          description: "Look for forgotten tasks with `taskward list --all-sessions`, or raise `slots`."

      - alert: TaskwardQueueStalled
        expr: taskward_tasks_queued > 0 and increase(taskward_tasks_started_total[15m]) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} tasks on {{ $labels.instance }} are queued, and none starts"
          description: "Long tasks hold their session's slots. Stop them, or raise the session's `slots`."

      - alert: TaskwardLockHeldLong
        expr: taskward_tasks_waiting_for_locks > 0 and increase(taskward_lock_wait_seconds_count[15m]) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} tasks on {{ $labels.instance }} wait for a lock, and none gets one"
          description: "`taskward list --all-sessions` names each lock and its holder."

      - alert: TaskwardTasksOverLimit
        expr: increase(taskward_tasks_over_limit_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Tasks on {{ $labels.instance }} were stopped at their limit of {{ $labels.limit }}"
          description: "`taskward list --all-sessions --status failed` shows them, and `taskward status` the program."

      # The other reasons are the caller's own doing, or an operator's.
      - alert: TaskwardRefusingStarts
        expr: increase(taskward_tasks_rejected_total{reason=~"queue_full|budget_exhausted|storage"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Taskward on {{ $labels.instance }} refuses starts: {{ $labels.reason }}"
          description: "Free disk space, remove final tasks with `taskward clean`, or raise the limit."

      # Of at least ten, as a few failures say little.
      - alert: TaskwardMostTasksFail
        expr: |
          sum without (status) (increase(taskward_tasks_finished_total{status=~"failed|timed_out|output_limit"}[30m]))
            / (sum without (status) (increase(taskward_tasks_finished_total{status!="cancelled"}[30m])) >= 10) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the tasks on {{ $labels.instance }} fail"
          description: "`taskward list --all-sessions` shows the latest, and `taskward status` the reason for each."

      # A new daemon counts its losses before its first scrape, where `increase` may not see them.
      - alert: TaskwardTasksLost
        expr: |
          increase(taskward_tasks_finished_total{status="lost"}[15m]) > 0
            or (taskward_tasks_finished_total{status="lost"} > 0
              unless taskward_tasks_finished_total{status="lost"} offset 15m > 0)
        labels: {severity: warning}
        annotations:
          summary: "Tasks on {{ $labels.instance }} were lost"
          description: "The machine restarted or a keeper was killed, so their results are unknown. Run them again if need be."

      - alert: TaskwardSlowStarts
        expr: histogram_quantile(0.99, rate(taskward_task_start_latency_seconds_bucket[10m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Tasks on {{ $labels.instance }} take over a second to start"
          description: "The machine or its disk is overloaded."

      - alert: TaskwardLogBudgetNearlyFull
        expr: taskward_log_bytes / taskward_log_bytes_limit > 0.9
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Logs on {{ $labels.instance }} fill {{ $value | humanizePercentage }} of `total_bytes`"
          description: "At the limit the oldest logs are evicted, or with `evict = false` tasks are stopped."

      - alert: TaskwardSessionBudgetNearlyFull
        expr: taskward_session_budget_max_ratio > 0.9
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "A session on {{ $labels.instance }} fills {{ $value | humanizePercentage }} of its `session_bytes`"
          description: "`taskward session list` shows which."

      - alert: TaskwardDeliveryStuck
        expr: |
          taskward_delivery_backlog > 0
            unless ignoring (outcome) increase(taskward_deliveries_total{outcome="delivered"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Delivery {{ $labels.delivery }} on {{ $labels.instance }} is stuck, with {{ $value }} events waiting"
          description: "`taskward notify status` shows its last error."

      - alert: TaskwardDeliveryGaveUp
        expr: increase(taskward_deliveries_total{outcome="given_up"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Delivery {{ $labels.delivery }} on {{ $labels.instance }} has given up events"
          description: "They will not be sent again. `taskward notify status` shows why."

      - alert: TaskwardActorRestarted
        expr: increase(taskward_actor_restarts_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.actor }} actor on {{ $labels.instance }} failed and was replaced"
          description: "This is a bug in Taskward. The daemon's log has the cause."
