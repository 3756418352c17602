groups:
  - name: fabdoctor
    rules:
      - alert: GpuFabricFault
        expr: fabdoctor_findings{severity=~"error|warning"} > 0
        for: 10m
        annotations:
          summary: "{{ $labels.rule }} on {{ $labels.instance }}"
          description: "Run fabdoctor check there, or fabdoctor explain {{ $labels.rule }} anywhere."
      - alert: GpuFabricNotChecked
        expr: fabdoctor_check_status == 2 or time() - fabdoctor_last_run_timestamp_seconds > 1800
        for: 10m
        annotations:
          summary: "fabdoctor has no recent verdict on {{ $labels.instance }}"
