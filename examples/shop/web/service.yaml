apiVersion: v1
kind: Service
metadata:
  name: web
  labels:
    exposure: internal
spec:
  selector:
    app: web
  ports:
    - port: 80
