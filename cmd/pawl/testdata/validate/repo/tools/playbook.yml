- hosts: all
  vars: {kind: web, password: !vault x}
