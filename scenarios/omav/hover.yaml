extends: _pose_hold.yaml
name: Free hover
